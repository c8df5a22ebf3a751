// The state, the alarms, the pack-out and the lanes.

import { drawLatency } from "./charts.js";
import { $, UNGRADED, colourOf, count, digits, fill, make, percent, sentence, when, write } from "./dom.js";

const LANE_WORDS = { good: "sorting", idle: "empty", poor: "check", down: "down" };

function showState(state, words, alarms) {
  document.body.dataset.state = state;
  write("state-word", words);
  document.title = `${words} · sortline`;
  const item = ({ title, remedy, detail, stops }) =>
    make(stops ? "li.stops" : "li", {}, make("strong", {}, `${title}.`), remedy, make("small", {}, sentence(detail)));
  fill($("alarms"), alarms.map(item));
}

export function showLost(heardUnixS) {
  const remedy = "The line may still be sorting: look at the machine's health lamp. Check the network, then the console.";
  const detail = heardUnixS ? `The figures here are from ${when(heardUnixS)}` : "It keeps trying";
  showState("lost", "No connection", [{ title: "This page has lost its console", remedy, detail, stops: true }]);
}

export function showGlance(glance, grades) {
  showState(glance.sorting ? "sorting" : "stopped", glance.sorting ? "Sorting" : "Not sorting", glance.alarms);
  const total = glance.pack_out.reduce((items, row) => items + row.items, 0);
  write("line", glance.line + (glance.simulated ? " · simulated belt" : ""));
  write("rate", glance.rate < 10 ? glance.rate.toFixed(1) : count(glance.rate));
  write("since", `Items since ${when(glance.since_unix_s)}`);
  write("pack-out-lot", glance.lot ? `lot ${glance.lot}` : "");
  write("items", count(total));
  fill($("pack-out"), total ? glance.pack_out.map((row) => share(row, total, grades)) : make("small", {}, "No items yet"));
  showLanes(glance.lanes);
  const { median_ms: median, p99_ms: p99 } = glance.latency;
  const figures = () => [make("strong", {}, `${digits(median, 2)} ms`), ` median, p99 ${digits(p99, 2)} ms`];
  fill($("latency-note"), median === undefined ? "No item timed lately" : figures());
  drawLatency($("latency"), glance.latency);
}

function share({ kind, name, outlet, items }, total, grades) {
  const colour = { grade: colourOf(grades.indexOf(name)), ungraded: UNGRADED, missed: "var(--bad)" }[kind];
  const label = { grade: name, ungraded: `No grade: ${name}`, missed: `Missed: ${name}` }[kind];
  return make(
    kind === "grade" ? "div.share" : `div.share.minor.${kind}`,
    {},
    make("span", {}, `${label} `, make("small", {}, `${count(items)} → ${outlet}`)),
    make("strong", {}, items / total < 0.0005 ? "<0.1%" : percent(items / total)),
    make("div.bar", {}, make("div", { colour, width: percent(items / total) })),
  );
}

function showLanes(states) {
  const lanes = $("lanes");
  if (lanes.children.length !== states.length) {
    lanes.replaceChildren(...states.map((_, at) => make("div", { title: `Lane ${at + 1}` }, String(at + 1))));
    lanes.className = states.length > 80 ? "crowd" : states.length > 20 ? "many" : "";
  }
  states.forEach((state, at) => {
    const lane = lanes.children[at];
    if (lane.className !== state) Object.assign(lane, { className: state }).dataset.word = LANE_WORDS[state];
  });
  const counts = Object.entries(LANE_WORDS).map(([state, word]) => [states.filter((each) => each === state).length, word]);
  write("lane-summary", counts.filter(([lanes]) => lanes).map(([lanes, word]) => `${count(lanes)} ${word}`).join(", "));
}
