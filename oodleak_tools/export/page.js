// Shows the views that contents.py packed. It computes no result, and the address keeps the choice.

const MOVE_MS = 700;
const MAP_HEIGHTS = [300, 560]; // the least and the most, in pixels
const byId = (id) => document.getElementById(id);
const switches = [...document.querySelectorAll("input[name=condition]")];
const darkScheme = matchMedia("(prefers-color-scheme: dark)");

async function unpack(id) {
  const bytes = Uint8Array.from(atob(byId(id).textContent), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const data = await unpack("data");
const previews = await unpack("previews");
const choices = [...new Set(data.views.map((view) => view.choice))];
const charts = {}; // the Vega view in each element, and the key of what it was built for
let shownPoints = [];
let drawing = Promise.resolve();

function findView(choice, condition) {
  const views = data.views.filter((view) => view.choice === choice);
  return views.find((view) => view.condition === condition) ?? views[0] ?? data.views[data.opening];
}

function chosenView() {
  const query = new URLSearchParams(location.hash.slice(1));
  return findView(query.get("show"), query.get("condition"));
}

function choose() {
  const view = findView(choices[byId("choice").selectedIndex], switches.find((input) => input.checked)?.value);
  const condition = view.condition ? { condition: view.condition } : {};
  location.hash = new URLSearchParams({ show: view.choice, ...condition });
}

function curvesOf(view) {
  const columns = Object.entries(view.curves).map(([name, number]) => [name, data.columns[number]]);
  return columns[0][1].map((_, at) => Object.fromEntries(columns.map(([name, values]) => [name, values[at]])));
}

function pointsOf(view) {
  const { sets, codes } = data.members[data.views.indexOf(view)];
  const { x, y } = data.layouts[view.layout];
  const bySet = sets.map(() => []);
  [...codes].forEach((code, at) => {
    const point = { at, x: x[at] / data.grid, y: y[at] / data.grid, label: data.labels[at], row: data.names[at] };
    if (previews[at]) point[data.previewKind] = previews[at];
    bySet[code]?.push({ ...point, set: sets[code] });
  });
  return bySet.flat();
}

function theme() {
  const ink = getComputedStyle(document.body).color;
  const words = { labelColor: ink, titleColor: ink, labelFontSize: 11, titleFontSize: 11, titleFontWeight: 400 };
  return {
    background: null,
    font: "system-ui, sans-serif",
    view: { stroke: "#8a8f9855" },
    axis: words,
    legend: { ...words, labelFontSize: 12 },
    header: { labelColor: ink },
  };
}

async function chart(id, spec, renderer, key) {
  key = `${key} ${darkScheme.matches}`;
  if (charts[id]?.key !== key) {
    charts[id]?.view.finalize();
    const tooltip = { theme: darkScheme.matches ? "dark" : "light" };
    const options = { renderer, tooltip, actions: false, config: theme() };
    const { view } = await vegaEmbed(byId(id), { ...spec, usermeta: {}, data: { name: "table" } }, options);
    charts[id] = { key, view };
  }
  return charts[id].view;
}

function mapChart(view) {
  const width = byId("map").clientWidth;
  const height = Math.min(Math.max(byId("roc").clientHeight, MAP_HEIGHTS[0]), MAP_HEIGHTS[1]);
  const { params, ...spec } = data.maps[view.method]; // without the brush, a finger on the map scrolls the page
  const sized = { ...spec, width, height, autosize: { type: "fit", contains: "padding" } };
  return chart("map", sized, "canvas", `${view.method} ${width}`);
}

// Rows glide from their last places, so that the eye can follow the class as the model changes.
async function glide(map, points, isCurrent) {
  const before = new Map(shownPoints.map((point) => [point.at, point]));
  const origins = points.map((point) => before.get(point.at) ?? point);
  const moves = origins.some((origin, at) => origin.x !== points[at].x);
  if (!moves || document.hidden || matchMedia("(prefers-reduced-motion: reduce)").matches) return;
  const start = performance.now();
  for (let time = 0; time < 1 && isCurrent(); time = (performance.now() - start) / MOVE_MS) {
    const share = time * time * (3 - 2 * time);
    const between = (from, to) => from + share * (to - from);
    const frame = points.map((to, at) => ({ ...to, x: between(origins[at].x, to.x), y: between(origins[at].y, to.y) }));
    await map.data("table", frame).runAsync();
    await new Promise(requestAnimationFrame);
  }
}

async function draw(view) {
  const isCurrent = () => view === chosenView();
  if (!isCurrent()) return;
  const roc = await chart("roc", data.roc, "svg", "");
  await roc.data("table", curvesOf(view)).resize().runAsync();

  const points = pointsOf(view);
  const sample = `${points.length.toLocaleString("en")} of ${view.rowsInAll.toLocaleString("en")} rows.`;
  byId("map-title").textContent = view.mapTitle;
  byId("map-note").textContent = `${points.length < view.rowsInAll ? sample : ""} No verdict rests on the map.`;
  const map = await mapChart(view);
  await glide(map, points, isCurrent);
  await map.data("table", points).resize().runAsync();
  shownPoints = points;
  if (isCurrent()) document.body.ariaBusy = "false";
}

function redraw() {
  const view = chosenView();
  document.body.ariaBusy = "true";
  drawing = drawing.then(() => draw(view)).catch(console.error);
}

function show() {
  const view = chosenView();
  byId("choice").selectedIndex = choices.indexOf(view.choice);
  for (const input of switches) {
    input.checked = input.value === view.condition;
    input.disabled = findView(view.choice, input.value).condition !== input.value;
  }
  byId("verdict").innerHTML = view.verdict; // the templates have escaped the user's words
  byId("evidence").innerHTML = view.evidence;
  byId("about").textContent = view.about;
  redraw();
}

document.querySelector("header").addEventListener("change", choose);
addEventListener("hashchange", show);
addEventListener("resize", redraw);
darkScheme.addEventListener("change", redraw);
show();
