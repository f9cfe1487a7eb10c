// A card: a figure, and below it the change between the last two whole periods.

function createChange(card) {
  const { sign, ratio, difference } = card.change;
  const unsigned = { signDisplay: "never" };
  const size = ratio === undefined
    ? formatNumber(difference, card, unsigned).replace("%", " points")
    : formatNumber(ratio, { format: "percent", decimals: 1 }, unsigned);
  const tone = !sign || !card.better ? "" : (sign > 0) === (card.better === "higher") ? "good" : "bad";
  return createElement("strong", `change ${tone}`, sign ? `${sign > 0 ? "▲" : "▼"} ${size}` : "No change");
}

function createComparison(card) {
  if (!card.periods.length) return card.extent && createNote("There are not yet two whole periods to compare.");
  const rows = card.periods.map(({ range, value }) => createElement(
    "div", "period",
    createElement("span", "", formatPeriod(range, card.grain)),
    createElement("span", "number", formatNumber(value, card) || "no value"),
  ));
  const caption = createElement("div", "caption", createElement("span", "", `Last whole ${card.grain}`), card.change && createChange(card));
  return createElement("div", "comparison", caption, rows);
}

function addCard(parent, card) {
  if (card.value === null) return parent.append(createPanel(card, createEmptyState(card)));
  const figure = createElement("span", "value", formatNumber(card.value, card));
  parent.append(createPanel(
    card,
    createElement("div", "figure", figure, card.unit && createElement("span", "unit", ` ${card.unit}`)),
    createNote(card.extent ? `${formatPeriod(card.extent)}.` : formatAsOf(card), card.note),
    createComparison(card),
  ));
}
