// The "Pipeline status" section. On a phone, the style sheet turns each row into a block.

const STATUS_TONES = { loaded: "good", delivered: "good", refused: "bad", publishing: "bad", emailing: "warn" };

/** `columns` maps each heading to a function of a row, which returns text, a number or a node. */
function createStatusTable(title, rows, emptyText, columns) {
  const entries = Object.entries(columns);
  const isNumeric = entries.map(([, getValue]) => rows.some((row) => typeof getValue(row) === "number"));
  const head = entries.map(([heading], index) => createElement("th", { scope: "col", className: isNumeric[index] ? "number" : "" }, heading));
  const body = rows.map((row) => createElement("tr", "", entries.map(([heading, getValue], index) => {
    const value = getValue(row);
    const cell = createElement("td", isNumeric[index] ? "number" : value?.length > 24 ? "long" : "", isNumeric[index] ? formatNumber(value) : value);
    cell.dataset.heading = heading;
    return cell;
  })));
  const table = createElement("table", "", createElement("thead", "", createElement("tr", "", head)), createElement("tbody", "", body));
  return createElement("article", "panel status", createElement("h3", "", title), rows.length ? table : createNote(emptyText));
}

function createPipelineState(pipeline) {
  if (pipeline.problems.length) return createElement("span", getWorstTone(pipeline.problems), formatProblemLabels(pipeline.problems));
  return isAwaitingData(pipeline) ? "no data yet" : createElement("span", "good", "passed");
}

function createStatusTables(overview, pipelines) {
  const createState = ({ status }) => createElement("span", STATUS_TONES[status] ?? "", status);
  return [
    createStatusTable("Pipelines", pipelines, "There is no pipeline.", {
      Pipeline: (row) => row.pipeline,
      Status: createPipelineState,
      "Last load": (row) => formatTime(Object.values(row.last_loaded_at).sort().at(-1)),
      "Last build": (row) => formatTime(row.last_build?.started_at),
      "Tests passed": (row) => row.last_build?.tests,
      Warnings: (row) => row.last_build?.warnings,
      Note: (row) => row.last_build?.message,
    }),
    overview.refusals.length > 0 && createStatusTable("Refused inputs", overview.refusals.toReversed(), "", {
      Input: (row) => row.input,
      Source: (row) => row.source,
      At: (row) => formatTime(row.loaded_at),
      Reason: (row) => row.message,
    }),
    createStatusTable("Latest loads", overview.loads.toReversed(), "Nothing has been loaded.", {
      Input: (row) => row.input,
      Load: (row) => String(row.load_id),
      Source: (row) => row.source,
      Status: createState,
      Rows: (row) => row.rows_landed,
      Rejected: (row) => row.rows_rejected || null,
      Duplicates: (row) => row.rows_duplicate || null,
      At: (row) => formatTime(row.loaded_at),
    }),
    createStatusTable("Latest deliveries", overview.deliveries.toReversed(), "Nothing has been delivered.", {
      File: (row) => row.file || row.name,
      Pipeline: (row) => row.pipeline,
      Status: createState,
      Rows: (row) => row.row_count,
      At: (row) => formatTime(row.created_at),
      Note: (row) => row.error || (row.is_sample && "Sample data"),
    }),
  ];
}
