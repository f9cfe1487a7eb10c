// Lays out the page: problems, then real data, samples, pipelines with no data, and the status.

const ELEMENT_BUILDERS = { card: addCard, series: addSeries, ranking: addRanking, table: addTable };

function addSection(id, title, tone, badge, ...children) {
  const heading = createElement("h2", "", title, badge && createElement("span", "badge", badge));
  const section = createElement("section", { id }, heading, ...children);
  document.querySelector("main").append(section);
  document.querySelector("nav").append(createElement("a", { href: `#${id}`, className: tone }, title));
  return section;
}

function addElement(parent, element) {
  if (element.error) {
    parent.append(createPanel(element, createElement("p", "empty bad", `Its query failed. ${element.error}`)));
  } else if (element.is_omitted) {
    const rowCount = element.kind === "table" ? ` It shows 0 of ${formatCount(element.item_count, "row")}.` : "";
    parent.append(createPanel(element, createElement("p", "empty", `Left out, to keep the page under 5 MB.${rowCount}`)));
  } else {
    ELEMENT_BUILDERS[element.kind](parent, element);
  }
}

function createFileList(files) {
  const items = files.filter((file) => file.status !== "publishing").map(({ file, url, row_count: rowCount }) =>
    createElement("span", "", url ? createElement("a", { href: url }, file) : file, ` (${formatCount(rowCount, "row")})`));
  return items.length > 0 && createElement("p", "note files", "Delivered:", items);
}

function describeEmptyPipeline(pipeline) {
  if (isAwaitingData(pipeline)) return `No data yet. Put a file under inbox/${pipeline.pipeline}/, and run "headrace run".`;
  if (pipeline.state === "passed") return "Nothing to show yet. Declare cards, charts or tables under config.meta in a model's YAML.";
  return "Figures will appear once a build passes.";
}

function addPipeline(pipeline) {
  const { pipeline: name, section, problems, loads, rows, isSample } = pipeline;
  const node = addSection(
    name, name, getWorstTone(problems), isSample && "Sample data",
    loads > 0 && createNote(
      `${formatCount(rows, "row")} from ${formatCount(loads, "load")}.`,
      isSample && "The samples are made up, and the first real load replaces them.",
    ),
    createFileList(pipeline.files),
    problems.map(createProblemNotice),
  );
  if (!section) return node.append(createElement("p", "panel empty", describeEmptyPipeline(pipeline)));
  for (const [kind, elements] of Map.groupBy(section.elements, (element) => element.kind)) {
    const group = node.appendChild(createElement("div", `group ${kind}-group`));
    for (const element of elements) addElement(group, { ...element, is_sample: isSample });
  }
  if (section.omitted) node.append(createNote(`${formatCount(section.omitted, "more element")} left out, to keep the page under 5 MB.`));
}

function renderPage() {
  const [overview, sections] = ["overview-json", "sections-json"].map((id) => JSON.parse(document.getElementById(id).textContent));
  const pipelines = overview.pipelines.map((pipeline) => {
    const section = Object.hasOwn(sections, pipeline.pipeline) ? sections[pipeline.pipeline] : null;
    const isSample = pipeline.is_sample || Boolean(section?.is_sample);
    const rank = !section && isAwaitingData(pipeline) ? 2 : Number(isSample);
    return { ...pipeline, section, isSample, rank, problems: findProblems(pipeline, section, overview) };
  }).sort((a, b) => a.rank - b.rank);

  Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
  const main = document.querySelector("main");
  main.append(createBanner(pipelines));
  if (!pipelines.length) main.append(createElement("p", "panel empty", 'No data yet. Make a pipeline with "headrace add NAME FILE".'));
  pipelines.forEach(addPipeline);
  const note = createNote(`Target ${overview.target}, as of ${formatTime(overview.made_at)}. Times are in UTC.`);
  addSection("pipeline-status", "Pipeline status", "", "", note, createElement("div", "group", createStatusTables(overview, pipelines)));
  document.querySelector("nav").append(createElement("a", { href: "docs.html" }, "Docs"));
}

renderPage();
