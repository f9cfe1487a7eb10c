// Builds elements. Text reaches the page only through append(), which never parses it as HTML.

/** `properties` is an object, or a class name. Children that are false, null or "" are skipped. */
function createElement(tag, properties, ...children) {
  const node = document.createElement(tag);
  Object.assign(node, typeof properties === "string" ? { className: properties } : properties);
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

function createNote(...sentences) {
  const text = sentences.filter(Boolean).join(" ");
  return text && createElement("p", "note", text);
}

function createModelLink(element) {
  const href = `docs.html#!/${element.model_id.split(".")[0]}/${encodeURIComponent(element.model_id)}`;
  return createElement("a", { className: "model", href, title: "Its description in the docs site" }, element.model);
}

/** A titled box for one element. */
function createPanel(element, ...children) {
  const heading = createElement("div", "heading", createElement("h3", "", element.title), createModelLink(element));
  return createElement("article", `panel ${element.kind}`, heading, ...children);
}

function createEmptyState(element, reason = element.reason) {
  const fallback = element.has_rows ? "Every row's value is NULL." : element.has_condition ? "No row meets its condition." : "There are no rows.";
  return createElement("p", "empty", `Nothing to show. ${reason ?? fallback}`);
}

function getColor(name) {
  return getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
}
