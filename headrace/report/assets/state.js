// Keeps the reader's selection in the URL's query, so that a link or a reload restores it.

const urlParameters = new URLSearchParams(location.search);

function readSelection(element, name) {
  return urlParameters.getAll(`${element.id}.${name}`);
}

/** No `values` means the default. */
function writeSelection(element, name, values) {
  const key = `${element.id}.${name}`;
  if (JSON.stringify(urlParameters.getAll(key)) === JSON.stringify(values.map(String))) return;
  urlParameters.delete(key);
  for (const value of values) urlParameters.append(key, value);
  const url = Object.assign(new URL(location.href), { search: urlParameters.toString() });
  try {
    history.replaceState(null, "", url);
  } catch {
    // A sandboxed preview forbids it, and the selection still applies.
  }
}
