// Lots, references and calibrations.

import { change, get } from "./api.js";
import { count, dialog, digits, fill, form, make, percent, toast, when } from "./dom.js";

export function openLot() {
  const input = make("input.grow", { required: true, maxLength: 100, pattern: ".*\\S.*", ariaLabel: "Lot name" });
  const start = (lot) =>
    box.attempt(async () => {
      await change({ change: "lot", lot });
      box.close();
      toast(lot ? `Started lot ${lot}` : "Ended the lot");
    });
  const note = make("p.note.grow", {}, "Items from now on count towards it. A name used before adds to that lot.");
  const box = dialog(
    "Start a lot",
    form(
      () => start(input.value.trim()),
      make("div.row", {}, input, make("button.primary", {}, "Start")),
      make("div.row", {}, note, make("button", { type: "button", onclick: () => start("") }, "End the lot")),
    ),
  );
  input.focus();
}

export function openReports() {
  const list = make("div.stack.list");
  const find = make("input", { type: "search", placeholder: "Find a lot", ariaLabel: "Find a lot", oninput: load });
  const box = dialog("Lot reports", make("div.stack", {}, find, list), true);
  function row({ name, items, first_unix_ns: first, last_unix_ns: last }) {
    const query = new URLSearchParams({ name });
    const about = make("p.note", {}, `${count(items)} items, ${when(first / 1e9)} to ${when(last / 1e9)}`);
    return make(
      "div.row.panel",
      {},
      make("div.grow", {}, make("h3", {}, name || "Items of no lot"), about),
      make("a.button", { href: `lot/report?${query}`, target: "_blank" }, "Report"),
      make("a.button", { href: `lot/csv?${query}`, download: "" }, "CSV"),
    );
  }
  function load() {
    const wanted = find.value;
    box.attempt(async () => {
      const { lots, more } = await get("lots", { find: wanted });
      const note = more ? `And ${count(more)} older ones: find them by name.` : lots.length ? "" : "No lots found.";
      if (wanted === find.value) fill(list, lots.map(row), note && make("p.note", {}, note));
    });
  }
  load();
}

export function openReferences(program) {
  const names = program.sensors.map(({ name }) => name);
  const which = make("select", { ariaLabel: "Sensor", hidden: names.length < 2 }, names.map((name) => make("option", {}, name)));
  const reset = make("input", { type: "checkbox" }), progress = make("p", { role: "status" });
  const take = (kind) =>
    box.attempt(async () => {
      progress.textContent = `Taking the ${kind} reference…`;
      const asked = change({ change: "reference", kind, sensors: [which.value], reset: reset.checked });
      const { refusals } = await asked.finally(() => (progress.textContent = ""));
      const [[name, refusal]] = Object.entries(refusals);
      if (refusal) throw new Error(`Sensor ${name} refused the ${kind} reference: ${refusal}.`);
      progress.textContent = `Sensor ${name} took its ${kind} reference.`;
    });
  const stepOf = (kind, words) =>
    make("div.row.panel", {}, make("p.grow", {}, words), make("button.primary", { onclick: () => take(kind) }, `Take ${kind}`));
  const box = dialog(
    "Take references",
    make(
      "div.stack",
      {},
      make("p.note", {}, "Stop the feed first: the sensor grades nothing meanwhile. A sensor with its own shutter and tile moves them itself."),
      which,
      stepOf("dark", "1. Cover the sensor."),
      stepOf("white", "2. Uncover it, and put the white tile under it."),
      make("label.row", {}, reset, "The lamp or the tile is new"),
      progress,
    ),
  );
}

const named = (calibrations) => calibrations.map(({ name, fingerprint }) => `${name} (${fingerprint})`).join("\n") || "none";

function compared({ comparison, traits }) {
  if (comparison.problem) return comparison.problem;
  if (!comparison.items) return "No items yet";
  const differences = Object.entries(comparison.differences).map(([name, { mean, rms }]) => {
    const unit = traits.find((trait) => trait.name === name)?.unit ?? "";
    return `${name} reads ${digits(Math.abs(mean), 2)} ${unit} ${mean < 0 ? "lower" : "higher"} on average (RMS difference ${digits(rms, 2)})`;
  });
  return [
    `${percent(comparison.same_grade_share)} of ${count(comparison.items)} items get the same grade`,
    `${percent(comparison.outlier_share)} outliers, against ${percent(comparison.live_outlier_share)} live`,
    ...differences,
  ].join("\n");
}

export function openCalibrations(program) {
  // Sensors with the same calibrations change together.
  const groups = new Map();
  for (const sensor of program.sensors) {
    const key = JSON.stringify([sensor.calibrations, sensor.shadow, sensor.previous]);
    groups.set(key, [...(groups.get(key) ?? []), sensor]);
  }
  function panel(sensors) {
    const [{ calibrations, shadow, previous, traits, what, source, unix_ns: changed }] = sensors;
    const names = sensors.map(({ name }) => name);
    const verdict = ({ name, unit, half_interval: half, verdict }) =>
      `${name}: ${program.verdicts[verdict]}${half ? `, ±${digits(half, 2)} ${unit}` : ""}`;
    const comparisons = () => sensors.map((sensor) => (names.length > 1 ? `Sensor ${sensor.name}: ` : "") + compared(sensor));
    const facts = [
      ["Live", [named(calibrations), ...traits.map(verdict)].join("\n")],
      ["Shadow", shadow ? named(shadow) : "none. Start one with sortline ctl LINE.toml shadow NAME.cal"],
      shadow && ["Against live", comparisons().join("\n")],
      previous && ["Before", named(previous)],
      ["Last change", `${what}, at ${when(changed / 1e9)}, from ${source}`],
    ].filter(Boolean);
    function ask(verb, label, target) {
      const confirm = () =>
        sure.attempt(async () => {
          await change({ change: verb, sensors: names, seen: program.version });
          sure.close();
          box.close();
          toast(`Now sorting with ${target.map(({ name }) => name).join(", ") || "no calibration"}`);
        });
      const words = make("p", {}, `From the next item on, ${names.join(", ")} will sort with ${named(target)}.`);
      const sure = dialog(`${label}?`, make("div.stack", {}, words, make("button.primary", { onclick: confirm }, `Yes, ${label.toLowerCase()}`)));
    }
    const button = (kind, verb, label, target) => make(kind, { disabled: !target, onclick: () => ask(verb, label, target) }, label);
    return make(
      "div.stack.panel",
      {},
      make("h3", {}, `Sensor${names.length > 1 ? "s" : ""} ${names.join(", ")}`),
      make("dl", {}, facts.flatMap(([term, text]) => [make("dt", {}, term), make("dd", {}, text)])),
      make("div.row", {}, button("button.primary", "promote", "Promote the shadow", shadow), button("button", "rollback", "Roll back", previous)),
    );
  }
  const box = dialog("Calibration", make("div.stack", {}, [...groups.values()].map(panel)), true);
}
