// Saves rows as CSV, with the same guard against formulas as the delivered files.

function formatCsvCell(value, isNumber) {
  let text = String(value ?? "");
  const isFormula = /^(?:[\t\r]|\s*[-=+@])/.test(text) && !/^-\d+(\.\d+)?$/.test(text);
  if (isFormula && !(isNumber && Number.isFinite(Number(text)))) text = `'${text}`;
  // Some spreadsheets split at semicolons and tabs too.
  return /[",;\t\r\n]/.test(text) || value === "" ? `"${text.replaceAll('"', '""')}"` : text;
}

function downloadCsv(fileName, columns, rows) {
  const lines = [
    columns.map((column) => formatCsvCell(column.title)),
    ...rows.map((row) => columns.map((column, index) => formatCsvCell(row[index], column.is_number))),
  ];
  // Without the byte order mark, Excel would not read it as UTF-8.
  const blob = new Blob(["\ufeff", ...lines.map((cells) => `${cells.join(",")}\r\n`)], { type: "text/csv" });
  const href = URL.createObjectURL(blob);
  createElement("a", { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
