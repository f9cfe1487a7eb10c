// A ranking. Its bars are HTML, so that a long label wraps and each value can be read.

function createBar(value, [low, high], seriesIndex) {
  const bar = createElement("span", "bar");
  const toPercent = (length) => `${(100 * length) / (high - low || 1)}%`;
  Object.assign(bar.style, {
    marginLeft: toPercent(Math.min(value, 0) - low),
    width: toPercent(Math.abs(value)),
    background: `var(--series-${seriesIndex})`,
  });
  return createElement("span", "track", bar);
}

function addRanking(parent, chart) {
  if (!chart.items.length) return parent.append(createPanel(chart, createEmptyState(chart)));
  const values = chart.items.flatMap((item) => item.values);
  const range = [Math.min(0, ...values), Math.max(0, ...values)];
  const style = alignDecimals(chart, values);
  const rows = chart.items.map((item) => createElement("li", "", item.values.flatMap((value, index) => [
    createElement("span", "label", !index && item.label),
    createBar(Number(value), range, index),
    createElement("span", "number", formatAligned(value, style)),
  ])));
  const legend = chart.names.map((name, index) => createElement("span", "chip", createSwatch(index), name));
  parent.append(createPanel(
    chart,
    createNote(
      chart.unit && `Unit: ${chart.unit}.`,
      chart.note,
      chart.items.length < chart.item_count && `Top ${chart.items.length} of ${formatNumber(chart.item_count)}.`,
      chart.unvalued_count && `${formatNumber(chart.unvalued_count)} with no value left out.`,
      formatAsOf(chart),
    ),
    legend.length > 1 && createElement("div", "controls", legend),
    createElement("ol", "bars", rows),
  ));
}
