// Finds what is wrong with each pipeline. Staleness is judged when the page is opened.

const MAX_LISTED_REFUSALS = 3;

function isAwaitingData(pipeline) {
  return pipeline.has_sources && !pipeline.loads;
}

function findBuildProblems(pipeline, section) {
  const shown = section ? "The figures are from the last build that passed." : "";
  if (pipeline.state === "failed") return [{ tone: "bad", label: "build failed", text: shown, detail: pipeline.last_build.message }];
  if (pipeline.state === "publishing") return [{ tone: "bad", label: "publishing interrupted", text: 'Run "headrace run" to finish it.' }];
  if (pipeline.state === "passed" || isAwaitingData(pipeline)) return [];
  return [{ tone: "warn", label: "new loads not built", text: `${shown} Run "headrace run".`.trim() }];
}

function findRefusalProblems({ pipeline, refusal_count: count }, overview) {
  if (!count) return [];
  const listed = overview.refusals.filter((load) => load.source.startsWith(`${pipeline}.`)).slice(-MAX_LISTED_REFUSALS);
  const lines = listed.map((load) => `${load.input}: ${load.message}`);
  if (count > listed.length) lines.push(`"headrace status" lists all ${formatNumber(count)}.`);
  const text = `${count === 1 ? "Its" : "Their"} rows are not in these figures.`;
  return [{ tone: "bad", label: `${formatCount(count, "input")} refused`, text, detail: lines.join("\n") }];
}

function findStaleProblems(pipeline, overview) {
  const sentences = Object.entries(pipeline.last_loaded_at).flatMap(([source, time]) => {
    const [limit, age] = [overview.freshness[source], (Date.now() - Date.parse(time)) / 1000];
    return limit && age > limit ? `${source} was last loaded ${formatAge(age)} ago, and its limit is ${formatAge(limit)}.` : [];
  });
  return sentences.length && !pipeline.is_sample ? [{ tone: "warn", label: "stale", text: sentences.join(" ") }] : [];
}

function findProblems(pipeline, section, overview) {
  const failedTitles = (section?.elements ?? []).filter((element) => element.error).map((element) => `"${element.title}"`);
  return [
    ...findBuildProblems(pipeline, section),
    ...findRefusalProblems(pipeline, overview),
    ...pipeline.files.filter((file) => file.error && file.status !== "delivered")
      .map((file) => ({ tone: "bad", label: "delivery failed", text: `${file.file} is retried on each run.`, detail: file.error })),
    ...(failedTitles.length ? [{ tone: "bad", label: "query failed", text: `${failedTitles.join(", ")} cannot be shown.` }] : []),
    ...findStaleProblems(pipeline, overview),
  ];
}

function getWorstTone(problems) {
  return problems.some((problem) => problem.tone === "bad") ? "bad" : problems.length ? "warn" : "";
}

function formatProblemLabels(problems) {
  return [...new Set(problems.map((problem) => problem.label))].join(", ");
}

function createProblemNotice({ tone, label, text, detail }) {
  return createElement("div", `notice problem ${tone}`, createElement("strong", "", `${label}.`), ` ${text}`, detail && createElement("div", "detail", detail));
}

function createBanner(pipelines) {
  const affected = pipelines.filter((pipeline) => pipeline.problems.length);
  if (!affected.length) return "";
  const items = affected.map(({ pipeline, problems }) =>
    createElement("li", "", createElement("a", { href: `#${pipeline}` }, pipeline), `: ${formatProblemLabels(problems)}`));
  const className = `notice banner ${getWorstTone(affected.flatMap((pipeline) => pipeline.problems))}`;
  const title = `${formatCount(affected.length, "pipeline")} ${affected.length === 1 ? "needs" : "need"} attention`;
  return createElement("div", { className, role: "alert" }, createElement("strong", "", title), createElement("ul", "", items));
}
