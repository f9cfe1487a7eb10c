// A line or column chart, with its choice of series and of day, week or month.

const MAX_SELECTED = 8;
const DEFAULT_SELECTED_COUNT = 3;

class SeriesPanel {
  constructor(parent, chart) {
    this.chart = chart;
    const findAxis = (name) => chart.axes.find((axis) => axis.name === name);
    this.axis = findAxis(readSelection(chart, "by")[0]) ?? findAxis(chart.default_axis);
    // By colour index. A removed series leaves a hole, so that the others keep their colours.
    this.selected = this.readSelectedSeries();
    this.controls = createElement("div", "controls");
    this.canvas = createElement("canvas", { role: "img", ariaLabel: chart.title });
    this.plotArea = createElement("div", "plot", this.canvas);
    this.notes = createElement("div", { role: "status" });
    this.numbers = createElement("div", "");
    this.details = createElement("details", { ontoggle: () => this.showNumbers() }, createElement("summary", "", "Numbers"), this.numbers);
    parent.append(createPanel(chart, createNote(chart.note), this.controls, this.plotArea, this.notes, this.details));
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.redrawPlot());
    this.render();
  }

  readSelectedSeries() {
    const { items, has_picker: hasPicker, selected: declared } = this.chart;
    const findSeries = (names) => [...new Set(names)].flatMap((name) => items.find((item) => item.name === name) ?? []);
    const requested = [readSelection(this.chart, "series"), declared].map(findSeries).find((found) => found.length);
    if (!hasPicker) return items.map((item) => (!requested || requested.includes(item) ? item : null));
    // The highest rates are often those of tiny groups with a few points.
    const countPoints = (item) => item.values[this.chart.default_axis].filter(isPresent).length;
    return requested?.slice(0, MAX_SELECTED) ?? items.toSorted((a, b) => countPoints(b) - countPoints(a)).slice(0, DEFAULT_SELECTED_COUNT);
  }

  get shownSeries() {
    const { name } = this.axis;
    return this.selected.flatMap((item, colorIndex) =>
      item ? { ...item, values: item.values[name], partial: item.partial[name], colorIndex } : []);
  }

  get labels() {
    return this.axis.labels.map((label) => (Array.isArray(label) ? formatPeriod(label, this.axis.name) : label));
  }

  setSeries(colorIndex, item) {
    this.selected[colorIndex] = item;
    writeSelection(this.chart, "series", this.shownSeries.map((series) => series.name));
    this.render();
  }

  setAxis(axis) {
    this.axis = axis;
    writeSelection(this.chart, "by", axis.name === this.chart.default_axis ? [] : [axis.name]);
    this.render();
  }

  render() {
    const focusedLabel = this.controls.contains(document.activeElement) && document.activeElement.ariaLabel;
    const seriesControls = this.chart.has_picker ? this.createPicker() : this.createToggles();
    this.controls.replaceChildren(...seriesControls, ...this.createGrainButtons());
    [...this.controls.querySelectorAll("button, select")].find((node) => node.ariaLabel === focusedLabel)?.focus();
    this.notes.replaceChildren(...this.describeEmptySeries(), createNote(...this.describeAxis()));
    this.redrawPlot();
    this.showNumbers();
  }

  createGrainButtons() {
    const buttons = this.chart.axes.map((axis) => createElement(
      "button",
      { type: "button", ariaLabel: `By ${axis.name}`, ariaPressed: String(axis === this.axis), onclick: () => this.setAxis(axis) },
      axis.name,
    ));
    return buttons.length > 1 ? [createElement("div", { className: "grains", role: "group" }, buttons)] : [];
  }

  createToggles() {
    if (this.chart.items.length < 2) return [];
    return this.chart.items.map((item, index) => {
      const isShown = Boolean(this.selected[index]);
      const onclick = () => this.setSeries(index, isShown ? null : item);
      const properties = { type: "button", className: "chip", ariaLabel: item.name, ariaPressed: String(isShown), onclick };
      return createElement("button", properties, createSwatch(index), item.name);
    });
  }

  createPicker() {
    const chips = this.shownSeries.map(({ name, colorIndex }) => createElement(
      "button",
      { type: "button", className: "chip", ariaLabel: `Remove ${name}`, onclick: () => this.setSeries(colorIndex, null) },
      createSwatch(colorIndex), name, createElement("span", "remove", "×"),
    ));
    const offered = this.chart.items.filter((item) => !this.selected.includes(item)).sort((a, b) => TEXT_ORDER.compare(a.name, b.name));
    const isFull = chips.length >= MAX_SELECTED;
    const select = createElement(
      "select", { ariaLabel: `Add a series to ${this.chart.title}`, disabled: isFull },
      createElement("option", "", isFull ? `At most ${MAX_SELECTED}` : "Add…"),
      offered.map((item) => createElement("option", "", item.name)),
    );
    select.onchange = () => this.setSeries([...this.selected, null].indexOf(null), offered[select.selectedIndex - 1]);
    return offered.length ? [...chips, select] : chips;
  }

  describeEmptySeries() {
    const shown = this.shownSeries;
    if (!shown.length) return [createElement("p", "empty", "No series is selected.")];
    return shown.filter((series) => !hasValues(series.values)).map(({ name, reason, colorIndex }) => {
      const otherAxis = this.chart.axes.find((axis) => hasValues(this.selected[colorIndex].values[axis.name]));
      const cause = this.axis.name === "day" && this.chart.row_days > 1 ? "Its rows cover several days each." : "It has no value in this range.";
      const text = otherAxis ? `${cause} Choose ${otherAxis.name}.` : reason ?? "Every row's value is NULL.";
      return createElement("p", "empty", `Nothing to draw for ${name}. ${text}`);
    });
  }

  describeAxis() {
    const { chart, axis, labels, shownSeries: shown } = this;
    const partial = [...new Set(shown.flatMap((series) => Object.entries(series.partial).map(([index, note]) => `${labels[index]} (${note})`)))];
    const hasGap = ({ values }) => values.slice(values.findIndex(isPresent), values.findLastIndex(isPresent) + 1).includes(null);
    return [
      axis.note,
      partial.length && `${chart.type === "line" ? "Hollow points" : "Outlined columns"} are partial: ${partial.slice(0, 3).join("; ")}${partial.length > 3 ? "; and more" : ""}.`,
      chart.type === "line" && shown.some(hasGap) && "A dotted line spans periods with no value.",
      chart.row_days > 1 && (axis.name === "day"
        ? "Rows that cover several days are left out."
        : `A row covers up to ${chart.row_days} days, and counts in the ${axis.name} of its last.`),
      chart.has_null_x && "Rows with no value on the horizontal axis are left out.",
      chart.items.length < chart.item_count && `The highest ${formatNumber(chart.items.length)} of ${formatNumber(chart.item_count)} series are offered.`,
    ];
  }

  redrawPlot() {
    this.plot?.destroy();
    const shown = this.shownSeries;
    this.plotArea.hidden = this.details.hidden = !shown.some((series) => hasValues(series.values));
    this.plot = this.plotArea.hidden ? null : drawPlot(this.canvas, this.chart, this.labels, shown);
  }

  showNumbers() {
    this.table?.destroy();
    this.table = null;
    this.numbers.replaceChildren();
    if (!this.details.open) return;
    const { chart, shownSeries: shown } = this;
    const columns = [
      { title: this.axis.name ? "Period" : "Label", getSortKey: (row) => String(row.at(-1)) },
      ...shown.map(({ name }) => ({ title: name, is_number: true, format: chart.format, decimals: chart.decimals })),
      ...(shown.some(({ partial }) => Object.keys(partial).length) ? [{ title: "Partial" }] : []),
    ];
    const rows = this.labels.flatMap((label, index) => {
      const values = shown.map((series) => series.values[index]);
      const notes = new Set(shown.flatMap(({ name, partial }) =>
        partial[index] ? `${chart.has_picker ? `${name}: ` : ""}${partial[index]}` : []));
      return hasValues(values) ? [[label, ...values, [...notes].join("; ") || null, index]] : [];
    });
    this.table = addDataTable(this.numbers, chart, columns, rows);
  }
}

function isPresent(value) {
  return value !== null;
}

function hasValues(values) {
  return values.some(isPresent);
}

function addSeries(parent, chart) {
  if (chart.items.length) new SeriesPanel(parent, chart);
  else parent.append(createPanel(chart, createEmptyState(chart)));
}
