"""`tread fuse`: join the score tables, or the searches, of several methods or kinds."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from tread.formats import locations
from tread.formats.errors import TreadError
from tread.formats.locations import Location
from tread.formats.provenance import provenance, sha256
from tread.formats.scores import ScoreTable, open_scores, read_scores, write_scores
from tread.formats.tables import as_paths, check_table_suffix, find_column, write_table
from tread.stats import fusion
from tread.stats.pairs import is_copy
from tread.workflows.outputs import made_from

FORMAT, VERSION, MAX_TABLES = "tread-fusion", 1, 32


def fuse(
    tables: Sequence[Any],
    *,
    out: Location | None = None,
    rule: str | None = None,
    on: Sequence[str] | None = None,
    model: Location | None = None,
    save: Location | None = None,
    folds: int = 5,
    seed: int = 0,
) -> pd.DataFrame:
    """One table like those given, with the fused `score` and each input's as `score_1`…

    Tables of different files are joined `on` the labels that name one occasion, such as group and
    visit; their sources are then people. Weights come from `model`, or are learned here, and each
    row's from other people than its own. `attrs["fusion"]` holds those learned from all rows.
    """
    if not 2 <= len(tables) <= MAX_TABLES:
        raise TreadError(f"Fusion takes from 2 to {MAX_TABLES} tables. Name them all.")
    if out is not None:
        check_table_suffix(out)
    opened = [open_scores(table) for table in tables]
    ranked = {bool(find_column(table.columns, "query")) for table in opened}
    if len(ranked) > 1:
        raise TreadError("Some tables hold scores and some searches. Give tables of one sort.")
    searches = ranked.pop()
    rules = fusion.RANK_RULES if searches else fusion.SCORE_RULES
    inputs = [_matcher(table) for table in opened]
    stored = None if model is None else _load(model, inputs, rule)
    rule = stored["rule"] if stored else rule or next(iter(rules))
    if rule not in rules:
        raise TreadError(f"These tables are not fused by {rule!r}. Use {', '.join(rules)}.")

    with made_from(tables[0], table=out, model=save):
        sides = ("query", "item") if searches else ("a", "b")
        rows, values = _joined([_keyed(table, sides, on or ()) for table in opened], searches)
        source, person = (_label(rows, names, sides) for names in (["source"], ["group", "source"]))
        people = pd.factorize(person.ravel(), sort=True)[0].reshape(-1, 2)
        people[pd.isna(source).any(axis=1) | rows["copy"]] = -1
        mated = (source[:, 0] == source[:, 1]) & (people[:, 0] >= 0)
        made = provenance(
            {f"{k}: {table.name}": table.sha256() for k, table in enumerate(opened, 1)},
            {"rule": rule, "on": on, "folds": folds},
            seed,
        )
        if stored or rule in fusion.UNWEIGHTED:
            fit = _fit_of(stored) if stored else fusion.fit_rule(rule, values, mated)
            fused, labels = fusion.apply_rule(rule, fit, values), rows.iloc[:0]
        else:
            options: dict[str, Any] = {"per_query": searches, "folds": folds, "seed": seed}
            fused = fusion.out_of_fold(rule, values, mated, people, **options)
            known = (people >= 0).all(axis=1)
            fit, labels = fusion.fit_rule(rule, values[known], mated[known], seed), rows[known]
        card = stored or {
            "format": FORMAT,
            "version": VERSION,
            "rule": rule,
            "inputs": inputs,
            **{name: part.tolist() for name, part in fit._asdict().items()},
            "trained_on": {
                f"{name}s": sorted(
                    pd.Series(_label(labels, [name], sides).ravel()).dropna().unique()
                )
                for name in ("source", "group")
            },
            "provenance": made,
        }
        data = json.dumps(card, indent=1).encode()
        kinds = sorted({each["kind"] for each in inputs if each}) or ["other"]
        matcher = {"kind": "+".join(kinds), "method": f"fused-{rule}", "version": VERSION}
        matcher |= {
            "model": sha256(data),
            "trained_on": card["trained_on"],
            "out_of_fold": not stored,
        }
        parts = {f"{'rank' if searches else 'score'}_{k}": v for k, v in enumerate(values.T, 1)}
        rows = _finished(rows.assign(score=fused, **parts), searches)
        features = {name: f"from {table.name}" for name, table in zip(parts, opened, strict=True)}
        rows.attrs = {"matcher": matcher, "features": features, "provenance": made, "fusion": card}
        if save is not None:
            locations.write_bytes(save, data)
        if out is not None:
            write_table(rows, out) if searches else write_scores([rows], out, rows.attrs)
    return rows


def _matcher(table: ScoreTable) -> dict[str, Any]:
    found = table.attrs.get("matcher") or {}
    return {key: found[key] for key in ("kind", "method", "version", "model") if key in found}


def _fit_of(card: dict[str, Any]) -> fusion.Fit:
    return fusion.Fit(*(np.array(card[name], float) for name in fusion.Fit._fields))


def _load(model: Location, inputs: list[dict[str, Any]], rule: str | None) -> dict[str, Any]:
    data = locations.read_bytes(model)
    try:
        card = json.loads(data)
        parts = np.array(_fit_of(card))
        if (card["format"], card["version"]) != (FORMAT, VERSION) or not np.isfinite(parts).all():
            raise ValueError
        if parts.shape != (3, len(card["inputs"])) or "trained_on" not in card:
            raise ValueError
        if not isinstance(card["rule"], str):
            raise ValueError
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise TreadError(f"{model}: this is no fusion model. Make one with --save.") from error
    if card["inputs"] != inputs or rule not in (None, card["rule"]):
        raise TreadError(
            f"{model}: it fuses {card['inputs']} by the rule {card['rule']}. Give tables of those "
            "methods, in that order."
        )
    return card


def _label(rows: pd.DataFrame, names: Sequence[str], sides: Sequence[str]) -> np.ndarray:
    """For each row's two sides, the first of these labels that it has."""
    found = np.full((len(rows), 2), np.nan, object)
    for name in names:
        own = rows.reindex(columns=[f"{name}_{side}" for side in sides]).to_numpy(object)
        found = np.where(pd.isna(found), own, found)
    return found


def _keyed(table: ScoreTable, sides: Sequence[str], on: Sequence[str]) -> pd.DataFrame:
    """The rows with their labels, `value`, `copy`, and the names `first` and `second`."""
    searches = sides[0] == "query"
    value, names = ("rank", ["query", "item"]) if searches else ("score", ["item_a", "item_b"])
    rows = read_scores(table, numbers=[value, "sampling_weight"])
    naming = {side: [f"{name}_{side}" for name in on] for side in sides}
    wanted = [*names, value, *naming[sides[0]], *([] if searches else naming[sides[1]])]
    if missing := [name for name in wanted if not find_column(rows, name)]:
        raise TreadError(f"{table.name}: it lacks {', '.join(missing)}. Check the table and --on.")
    labels = [f"{name}_{side}" for name in ("source", "group") for side in sides]
    rows = rows.rename(columns={find_column(rows, name): name for name in wanted + labels})
    if "sampling_weight" in rows and (rows["sampling_weight"].dropna() != 1).any():
        raise TreadError(f"{table.name}: its pairs are a sample. Score them with --pairs all.")
    found_itself = (
        rows.reindex(columns=["duplicate"])["duplicate"].astype(str).str.lower() == "true"
    )
    rows["copy"] = found_itself if searches else is_copy(rows)
    matcher = table.attrs.get("matcher") or {}
    unusable = rows["copy"] | ~np.isfinite(rows[value]) | (searches & (rows[value] < 1))
    for label, seen in (
        {} if matcher.get("out_of_fold") else matcher.get("trained_on") or {}
    ).items():
        # A learned score flatters the people that it learned from.
        unusable |= (
            pd.DataFrame(_label(rows, [label[:-1]], sides), rows.index).isin(seen).any(axis=1)
        )
    rows["value"] = rows[value].mask(unusable)

    if on:
        people = _label(rows, ["group", "source"], sides).T
        for side, name, person in zip(sides, names, people, strict=True):
            if side == "item":
                rows[name] = person
            else:
                first, *others = (
                    f"{label}=" + rows[f"{label}_{side}"].astype("str") for label in on
                )
                rows[name] = first.str.cat(others, sep=" ") if others else first
            rows[f"source_{side}"] = rows[f"group_{side}"] = person
        kept = labels + [f"date_{side}" for side in sides if not searches] + wanted[3:]
        rows = rows.loc[rows[names[0]] != rows[names[1]] if not searches else slice(None)]
    else:
        kept = [name for name in rows if name.endswith(tuple(f"_{side}" for side in sides))]
        kept += [name for name in rows if name.startswith("gallery_")]
    rows = rows.dropna(subset=names[:1] if searches else names)
    first, second = (as_paths(rows[name]).fillna("") for name in names)
    swap = (first > second) & (not searches)
    rows = rows[[name for name in dict.fromkeys([*names, *kept, "value", "copy"]) if name in rows]]
    rows = rows.assign(first=first.mask(swap, second), second=second.mask(swap, first))
    # Of several items of one occasion, the best match counts.
    rows = rows.sort_values("value", ascending=searches, kind="stable")
    rows = rows.drop_duplicates(["first", "second"]).set_index(["first", "second"])
    if searches and on:
        rows["value"] = rows["value"].groupby("first").rank()
    return rows


def _joined(tables: list[pd.DataFrame], searches: bool) -> tuple[pd.DataFrame, np.ndarray]:
    named = [{*table.index.get_level_values(0)} for table in tables]
    if any(not own & set().union(*named[:k], *named[k + 1 :]) for k, own in enumerate(named)):
        raise TreadError(
            "A table shares no item with the others. If they hold different files, name the labels "
            "of one occasion with --on, such as --on group,visit. For searches, name the column "
            "that --template pooled."
        )
    rows = pd.concat(tables)
    rows["copy"] = rows["copy"].groupby(["first", "second"]).transform("any")
    rows = rows[~rows.index.duplicated()].sort_index()
    columns = [table["value"].reindex(rows.index) for table in tables]
    if searches:  # a candidate that a search does not list comes just after those that it does
        columns = [
            column.fillna(column.groupby("first").transform("max") + 1) for column in columns
        ]
    values = np.column_stack(columns).astype(float)
    values[rows["copy"] | (rows.index.get_level_values(1) == "")] = np.nan
    return rows.drop(columns="value").reset_index(drop=True), values


def _finished(rows: pd.DataFrame, searches: bool) -> pd.DataFrame:
    failed, copy = rows["score"].isna(), rows.pop("copy")
    if not searches:
        reason = pd.Series("No table has a score for this pair.", rows.index).where(failed & ~copy)
        return rows.assign(
            status=np.select([copy, failed], ["duplicate", "failed"], "ok"), reason=reason
        )
    rows = rows[~failed | failed.groupby(rows["query"]).transform("all")]
    rank = rows.groupby("query")["score"].rank(method="first", ascending=False).astype("Int64")
    rows.insert(1, "rank", rank)
    return rows.sort_values(["query", "rank"], ignore_index=True)
