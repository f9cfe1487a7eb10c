// Draws series on one scale with Chart.js.

const MAX_TICK_LENGTH = 14;

function createSwatch(colorIndex) {
  const swatch = createElement("span", "swatch");
  swatch.style.background = `var(--series-${colorIndex})`;
  return swatch;
}

/** A canvas does not wrap text. */
function wrapText(text, length) {
  return text.match(new RegExp(`\\S.{0,${length - 1}}(?=\\s|$)|\\S{${length}}`, "gsu")) ?? [text];
}

function createDataset(chart, { name, values, partial, colorIndex }) {
  const color = getColor(`series-${colorIndex}`);
  const faded = `${color}55`;
  const dataset = { label: name, data: values.map((value) => (value === null ? null : Number(value))), borderColor: color };
  if (chart.type === "column") {
    return {
      ...dataset, maxBarThickness: 36,
      backgroundColor: ({ dataIndex }) => (partial[dataIndex] ? faded : color),
      borderWidth: ({ dataIndex }) => (partial[dataIndex] ? 1 : 0),
    };
  }
  const isIsolated = (index) => (values[index - 1] ?? null) === null && (values[index + 1] ?? null) === null;
  const spansGap = (segment) => values[segment.p0DataIndex] === null || values[segment.p1DataIndex] === null;
  return {
    ...dataset, backgroundColor: color, borderWidth: 2, borderJoinStyle: "round", spanGaps: true,
    pointRadius: values.map((_, index) => (partial[index] ? 3.5 : isIsolated(index) || values.length <= 20 ? 2 : 0)),
    pointBackgroundColor: values.map((_, index) => (partial[index] ? getColor("panel") : color)),
    segment: {
      borderColor: (segment) => (spansGap(segment) ? faded : undefined),
      borderDash: (segment) => (spansGap(segment) ? [2, 3] : partial[segment.p0DataIndex] || partial[segment.p1DataIndex] ? [5, 4] : undefined),
    },
  };
}

/** Each of `series` has a name, values, notes on its partial points and a colour index. */
function drawPlot(canvas, chart, labels, series) {
  const color = getColor("faint");
  const isIntegral = series.every(({ values }) => values.every((value) => Number.isInteger(Number(value))));
  const longestLength = Math.min(Math.max(...labels.map((label) => label.length)), 20);
  const rotation = labels.length * longestLength * 9 > canvas.parentElement.clientWidth - 60 ? 90 : 0;
  const describePoint = ({ datasetIndex, dataIndex }) => {
    const { name, values, partial } = series[datasetIndex];
    const text = `${name}: ${formatNumber(values[dataIndex], chart)}${partial[dataIndex] ? ` (${partial[dataIndex]})` : ""}`;
    return wrapText(text, Math.floor(canvas.clientWidth / 8));
  };
  return new Chart(canvas, {
    type: chart.type === "line" ? "line" : "bar",
    data: { labels, datasets: series.map((each) => createDataset(chart, each)) },
    options: {
      animation: false, maintainAspectRatio: false, interaction: { intersect: false, mode: "index" },
      plugins: {
        legend: { display: false },
        tooltip: {
          filter: (item) => item.raw !== null,
          callbacks: { label: describePoint, title: ([item]) => item && wrapText(item.label, 32) },
        },
      },
      scales: {
        x: {
          stacked: chart.stacked, grid: { display: false }, border: { color: getColor("rule") },
          // A skipped date can be inferred from its neighbours, but a skipped name cannot.
          ticks: chart.is_text_axis
            ? { color, autoSkipPadding: 0, minRotation: rotation, maxRotation: rotation, callback: (index) => labels[index].replace(/^(.{19}).{2,}$/su, "$1…") }
            : { color, autoSkipPadding: 20, maxRotation: 0, callback: (index) => wrapText(labels[index], MAX_TICK_LENGTH) },
        },
        y: {
          stacked: chart.stacked, beginAtZero: true, border: { display: false }, grid: { color: getColor("rule") },
          title: { display: Boolean(chart.unit), text: wrapText(chart.unit ?? "", 36), color },
          ticks: { color, maxTicksLimit: 6, precision: isIntegral ? 0 : undefined, callback: (value) => formatTick(value, chart) },
        },
      },
    },
  });
}
