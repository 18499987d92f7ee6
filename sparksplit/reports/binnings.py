"""Fitted bins in words, as tables, as text and as a page."""

from __future__ import annotations

from sparksplit.errors import counted
from sparksplit.reports import words
from sparksplit.reports.layout import joined, table_lines, wrapped
from sparksplit.reports.pages import rendered
from sparksplit.reports.summaries import BinningSummary, BinTableSummary, LabelSummary
from sparksplit.reports.tables import BAR, Heading, Row, Table, mean_bars
from sparksplit.schema.values import Value, value_text

_TEXT_TABLES = 3


def binning_text(binning: BinningSummary) -> str:
    sections = [wrapped([words.label_line(binning.label), words.rows_line(binning.label)])]
    if binning.tables:
        unlisted = binning.features - len(binning.tables)
        sections.append(table_lines(_features_table(binning)) + ([f"... and {unlisted:,} more"] if unlisted else []))
    flags = [f"{own.summary['feature']} [{flag}]: {why}" for own in binning.tables for flag, why in own.flags.items()]
    sections += [wrapped(flags), *(_table_lines(own) for own in binning.tables[:_TEXT_TABLES])]
    return joined([*sections, wrapped([_terms(binning.label, binning.weight), *binning.notes])])


def bin_table_text(table: BinTableSummary) -> str:
    return joined([_table_lines(table), wrapped(f"[{flag}]: {why}" for flag, why in table.flags.items())])


def binning_html(binning: BinningSummary, whole_page: bool) -> str:
    return rendered(
        "binning",
        whole_page,
        binning=binning,
        features=_features_table(binning, has_links=whole_page),
        bin_tables=[(own, _headline(own), _bin_table(own)) for own in binning.tables],
        terms=_terms(binning.label, binning.weight),
    )


def bin_table_html(table: BinTableSummary) -> str:
    return rendered("bin_table", own=table, headline=_headline(table), table=_bin_table(table))


def _table_lines(table: BinTableSummary) -> list[str]:
    return [*wrapped([_headline(table)]), *table_lines(_bin_table(table))]


def _measure(label: LabelSummary) -> str:
    """The one that the bins maximise."""
    return "information_value" if len(label.classes) == 2 else "gain"


def _headline(table: BinTableSummary) -> str:
    summary, measure = table.summary, _measure(table.label)
    trend = f", with {'a rate' if table.label.mean is None else 'a mean'} that is {summary['trend']}"
    return (
        f"{summary['feature']}: {measure.replace('_', ' ')} {words.amount(summary[measure])} in "
        f"{counted(summary['bins'], 'bin')}{trend if summary['trend'] else ''}."
    )


def _terms(label: LabelSummary, weight: str | None) -> str:
    weighted = f" Counts, shares and rates are weighted by {weight}." if weight else ""
    if label.mean is not None:
        return (
            f"WoE is a bin's mean of {label.name} less that of all rows. Gain is the variance that the bins remove."
            f"{weighted}"
        )
    return (
        f"Rates refer to {label.name} = {value_text(label.positive)}. WoE, the weight of evidence, is the log of a "
        "bin's odds over those of all rows: above 0, the rate is higher than usual. IV, the information value, adds "
        f"up over the bins: under 0.02 is usually taken as useless, and over 0.3 as strong.{weighted}"
    )


def _features_table(binning: BinningSummary, has_links: bool = False) -> Table:
    measure = _measure(binning.label)
    best, rows = max((own.summary[measure] for own in binning.tables), default=0.0), []
    for place, own in enumerate(binning.tables, 1):
        value, trend = own.summary[measure], own.summary["trend"] or ""
        cells = [words.amount(value, best), value / best if best > 0 else 0.0, str(own.summary["bins"]), trend]
        target, name = f"ss-feature-{place}" if has_links else "", own.summary["feature"]
        rows.append(Row([str(place), name, *cells], doubtful="leak" in own.flags, flags=own.flags, target=target))
    heading = Heading("IV" if measure == "information_value" else measure)
    return Table(
        [Heading("#"), Heading("feature", "text"), heading, BAR, Heading("bins"), Heading("trend", "text")], rows
    )


def _bin_table(table: BinTableSummary) -> Table:
    label, records = table.label, [*table.bins, table.total]
    size = "weight" if "weight" in table.total else "rows"
    level = "rate" if label.mean is None else "mean"
    bars = mean_bars([own[level] if own["rows"] else table.total[level] for own in records])

    def figure(value: Value, form: str) -> str:
        return (
            "" if value is None else words.label_amount(value, label) if label.mean is not None else f"{value:{form}}"
        )

    rows = []
    for own, bar in zip(records, bars, strict=True):
        cells: list[str | float] = [own["bin"], words.count(own[size]), f"{own[size] / table.total[size]:.1%}"]
        if label.mean is None:
            cells.append(words.count(own[f"{size}_{value_text(label.positive)}"]))
        cells += [figure(own[level], ".1%"), bar if own["rows"] else 0.0, figure(own["woe"], "z.3f")]
        rows.append(Row([*cells, figure(own["iv"], "z.4f")] if label.mean is None else cells))
    events = [Heading(words.shortened(value_text(label.positive), 10))] if label.mean is None else []
    last = [Heading("WoE"), Heading("IV")] if label.mean is None else [Heading("WoE")]
    return Table([Heading("bin", "text"), Heading(size), Heading("share"), *events, Heading(level), BAR, *last], rows)
