// Tables that search, sort, page and download. DataTables treats strings as HTML, so it is given
// only text nodes to show, and no cell to index: the search reads the rows themselves.

const PAGE_LENGTH = 10;
const TEXT_ORDER = new Intl.Collator("en", { numeric: true });

function normalizeText(text) {
  return text.normalize("NFKD").replace(/\p{Diacritic}/gu, (mark) => (mark > "\x7f" ? "" : mark)).toLowerCase();
}

/** A row must hold every word. An amount is not searched, since its digits would match any id. */
function createMatcher(query, columns) {
  const words = normalizeText(query).split(/\s+/).filter(Boolean);
  const isSearched = columns.map((column) => !["money", "percent"].includes(column.format));
  return (_, row) => {
    const text = normalizeText(row.filter((_cell, index) => isSearched[index]).join(" "));
    return words.every((word) => text.includes(word));
  };
}

/** NULL sorts last in both directions. */
function registerSortType(name, compare) {
  const createComparator = (sign) => (a, b) => (a === null) - (b === null) || (a === null ? 0 : sign * compare(a, b));
  DataTable.type(name, { order: { asc: createComparator(1), desc: createComparator(-1) } });
}

function compareNumbers(a, b) {
  const [x, y] = [a, b].map((value) => Number(String(value).replace("inf", "Infinity")));
  // Long numbers that are equal as doubles still differ as text.
  return Number.isNaN(x) - Number.isNaN(y) || x - y || (x < 0 ? -1 : 1) * (a < b ? -1 : a > b ? 1 : 0);
}

registerSortType("report-number", compareNumbers);
registerSortType("report-text", TEXT_ORDER.compare);

function defineColumn(column, index, rows) {
  const style = column.is_number && alignDecimals(column, rows.map((row) => row[index]));
  return {
    type: column.is_number ? "report-number" : "report-text",
    className: column.is_number && column.format !== "plain" ? "number" : "text",
    orderSequence: column.is_number ? ["desc", "asc", ""] : ["asc", "desc", ""],
    searchable: false,
    data: (row, purpose) => {
      if (purpose !== "display") return column.getSortKey?.(row) ?? row[index];
      const text = style ? formatAligned(row[index], style) : row[index] ?? "";
      return createElement("span", text.length > 24 && !style ? "long" : "", text);
    },
  };
}

/** `element` names the selection in the URL. `totalCount` is the model's, of which `rows` may be a part. */
function addDataTable(parent, element, columns, rows, totalCount = rows.length) {
  const head = createElement("tr", "", columns.map((column) => createElement("th", { scope: "col" }, column.title)));
  const node = createElement("table", { ariaLabel: element.title }, createElement("thead", "", head));
  const search = createElement("input", { type: "search", placeholder: "Search", ariaLabel: `Search ${element.title}` });
  const download = createElement("button", { type: "button" });
  parent.append(createElement("div", "controls", search, download), node);

  search.value = readSelection(element, "search")[0] ?? "";
  const isPartial = rows.length < totalCount;
  const table = new DataTable(node, {
    data: rows,
    columns: columns.map((column, index) => defineColumn(column, index, rows)),
    order: readSelection(element, "sort")
      .map((text) => /^(\d+)\.(asc|desc)$/.exec(text))
      .filter((match) => match && match[1] < columns.length)
      .map(([, index, direction]) => [Number(index), direction]),
    autoWidth: false, orderClasses: false, orderDescReverse: false, typeDetect: false, pageLength: PAGE_LENGTH,
    layout: { topStart: null, topEnd: null, bottomStart: "info", bottomEnd: { paging: { numbers: false } } },
    language: {
      info: "_START_–_END_ of _TOTAL_", infoEmpty: "", infoFiltered: "",
      zeroRecords: isPartial ? "None of the rows in this page matches. The model has more." : "No row matches.",
    },
  });
  const applySearch = () => table.search(search.value ? createMatcher(search.value, columns) : "").draw();
  if (search.value) applySearch();
  const page = Number(readSelection(element, "page")[0]);
  if (Number.isInteger(page) && page > 1) table.page(page - 1).draw("page");

  const showSelection = () => {
    const { page: pageIndex, recordsDisplay: matchCount } = table.page.info();
    download.textContent = `Download ${formatCount(matchCount, "row")}`;
    writeSelection(element, "search", search.value ? [search.value] : []);
    writeSelection(element, "sort", table.order().filter((each) => each[1]).map((each) => `${each[0]}.${each[1]}`));
    writeSelection(element, "page", pageIndex ? [pageIndex + 1] : []);
  };
  table.on("draw", showSelection);
  showSelection();
  search.oninput = applySearch;
  download.onclick = () => {
    const name = `${element.is_sample ? "SAMPLE_" : ""}${element.id}${isPartial ? "_partial" : ""}.csv`;
    downloadCsv(name, columns, table.rows({ search: "applied", order: "applied" }).data().toArray());
  };
  return table;
}

function describeRowLimit({ items, item_count: totalCount, limit, partition, is_shortened: isShortened }) {
  if (items.length === totalCount) return `${totalCount === 1 ? "The only row" : `All ${formatCount(totalCount, "row")}`}.`;
  const counts = `${formatNumber(items.length)} of ${formatCount(totalCount, "row")}`;
  if (isShortened) return `The first ${counts}, to keep the page under 5 MB.`;
  if (partition) return `${counts}: the first ${formatNumber(partition.row_count)} for each ${partition.name}. The limit is ${formatNumber(limit)}.`;
  return `The first ${counts}, which is this table's limit.`;
}

function addTable(parent, element) {
  if (!element.items.length) return parent.append(createPanel(element, createEmptyState(element)));
  const panel = createPanel(element, createNote(element.note, describeRowLimit(element), formatAsOf(element)));
  parent.append(panel);
  addDataTable(panel, element, element.columns, element.items, element.item_count);
}
