import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

from tread.formats.errors import TreadError
from tread.stats.ranking import search_accuracy


@pytest.fixture
def table():
    """60 queries of 30 sources against 150 items, three of each of 50 sources."""
    query, item = np.divmod(np.arange(60 * 150), 150)
    score = np.random.default_rng(0).normal(size=len(query)) + 2 * (query // 2 == item // 3)
    labels = {"query": query, "item": item + 100, "source_query": query // 2}
    rows = pd.DataFrame(labels | {"source_item": item // 3}).astype("str").assign(score=score)
    return rows.assign(rank=rows.groupby("query")["score"].rank(ascending=False))


def right(table):
    return table["source_query"] == table["source_item"]


def test_figures_by_hand(table):
    result = search_accuracy(table.sample(frac=1, random_state=0))
    first = table[right(table)].groupby("query")["rank"].min()
    assert result.rank1.value == pytest.approx((first == 1).mean())
    assert result.top1pct.value == pytest.approx((first <= 2).mean())
    assert result.top[5].value == pytest.approx((first <= 5).mean())
    precisions = [average_precision_score(right(q), q["score"]) for _, q in table.groupby("query")]
    assert result.map.value == pytest.approx(np.mean(precisions))
    assert result.cmc["value"].is_monotonic_increasing and result.cmc["value"].iloc[-1] == 1


def test_repeating_the_queries_of_a_source_hardly_narrows_the_interval(table):
    copies = pd.concat(table.assign(query=table["query"] + f"-{n}") for n in range(10))
    once, often = (search_accuracy(rows).rank1 for rows in (table, copies))
    assert often.high - often.low > 0.85 * (once.high - once.low)


@pytest.mark.parametrize("counts", [{}, {"gallery_size": 150, "gallery_mates": 3}])
def test_a_short_list_never_improves_a_figure(table, counts):
    whole = search_accuracy(table)
    short = search_accuracy(table[table["rank"] <= 3].assign(**counts))
    assert short.counts["queries"] == 60 and short.rank1 == whole.rank1
    assert short.map.value < whole.map.value and short.top[10].value < whole.top[10].value


def test_a_failed_query_is_a_miss_and_an_unlabelled_one_is_left_out(table):
    extra = pd.DataFrame({"query": ["broken", "unknown"], "source_query": ["0", None]})
    result = search_accuracy(pd.concat([table, extra], ignore_index=True))
    assert result.counts["failed"] == 1
    assert result.rank1.value == pytest.approx(search_accuracy(table).rank1.value * 60 / 61)


def test_a_query_that_finds_its_own_file_gains_nothing(table):
    own = table[table["rank"] == 1].assign(score=99.0, rank=1.0)
    own = own.assign(item=own["query"], source_item=own["source_query"])
    rows = pd.concat([own, table.assign(rank=table["rank"] + 1)], ignore_index=True)
    assert search_accuracy(rows).rank1 == search_accuracy(table).rank1
    marked = rows.assign(duplicate=rows["score"] == 99, item="g" + rows["item"], gallery_size=150)
    assert search_accuracy(marked.assign(gallery_mates=3)).map == search_accuracy(table).map


def test_open_set_by_hand(table):
    strangers = table["source_query"].astype(int) >= 20
    table.loc[strangers, "source_query"] += "-absent"
    result = search_accuracy(table, fpir=0.1)
    assert (result.counts["queries"], result.counts["queries_without_mate"]) == (40, 20)
    best = table[table["rank"] == 1]
    third_highest = best[strangers[best.index]]["score"].nlargest(3).min()
    found = (right(best) & (best["score"] > third_highest)).sum()
    assert result.open_set.fnmr.value == pytest.approx(1 - found / 40)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.assign(rank=t["rank"] - 1), "from 1"),
        (lambda t: t.assign(rank=1), "two candidates"),
        (lambda t: t.drop(columns="source_item"), "source_item"),
        (lambda t: t.assign(source_query="nobody"), "No query"),
    ],
)
def test_mistakes(table, change, message):
    with pytest.raises(TreadError, match=message):
        search_accuracy(change(table))


def test_an_index_that_learned_its_gallery_needs_true_strangers_for_an_open_set_rate(table):
    assert search_accuracy(table).open_set and not search_accuracy(table.assign(learned=1)).open_set
    table.loc[table["source_query"].astype(int) >= 20, "source_query"] += "-absent"
    assert search_accuracy(table.assign(learned=1)).open_set
