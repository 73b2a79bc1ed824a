"""`tread analyze` on a SLURM cluster. It needs the package dask-jobqueue.

    sbatch --time 24:00:00 --mem 8G --wrap "python deploy/slurm/analyze.py STUDY OUT 20"

The arguments are a study or a manifest, the output and the number of jobs. Every node must reach
the items and OUT, on a shared disk or on S3. Submit it again to resume.
"""

import sys
from pathlib import Path

import dask
from dask_jobqueue import SLURMCluster

import tread

JOB = {  # add your `queue`, `account` and private `interface`
    "cores": 16,
    "processes": 16,
    "memory": "32GB",
    "walltime": "04:00:00",
    "worker_extra_args": ["--lifetime", "230m", "--lifetime-stagger", "4m"],
    "job_script_prologue": [
        "export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 OPENCV_FOR_THREADS_NUM=1",
        *(
            f"export DASK_DISTRIBUTED__WORKER__MEMORY__{name}=False"
            for name in ("PAUSE", "SPILL", "TARGET")
        ),
    ],
}

if __name__ == "__main__":
    manifest, out, jobs = sys.argv[1:]
    dask.config.set({"distributed.admin.low-level-log-length": 0})  # or old tasks fill the memory
    private = {"dashboard_address": "127.0.0.1:0"}
    # Other users share the nodes, so the cluster speaks TLS, with keys made for this run.
    with SLURMCluster(
        **JOB, security=True, shared_temp_directory=str(Path.home()), scheduler_options=private
    ) as cluster:
        cluster.adapt(minimum_jobs=int(jobs), maximum_jobs=int(jobs))  # replaces jobs that end
        tread.analyze(manifest, out=out, scheduler=cluster, cache=f"{out}/cache")
