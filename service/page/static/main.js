// Asks the console again and again, and hands each answer to its part of the page.

import { get, takeSecretFromAddress, toggleLock } from "./api.js";
import { drawBelt, drawHistogram, drawNothing, drawSpectra } from "./charts.js";
import { openCuts } from "./cuts.js";
import { openCalibrations, openLot, openReferences, openReports } from "./dialogs.js";
import { $, dialog, digits, fill, make, write } from "./dom.js";
import { showGlance, showLost } from "./glance.js";

const LOST_MS = 3000;
let program = null, heardMs = performance.now(), heardUnixS = null;

async function repeat(pauseMs, work) {
  for (;;) {
    if (!document.hidden) await work().catch((error) => "status" in error || reportError(error));
    await new Promise((resolve) => setTimeout(resolve, pauseMs));
  }
}

async function updateGlance() {
  showGlance(await get("glance", {}, LOST_MS), program?.grades ?? []);
  [heardMs, heardUnixS] = [performance.now(), Date.now() / 1000];
}

// By the clock, so that it holds however the answers fail to come.
function noticeSilence() {
  if (performance.now() - heardMs > LOST_MS) showLost(heardUnixS);
}

async function updateProgram() {
  program = await get("program");
  const { sensors, histograms } = program;
  write("lot", [...new Set(sensors.map(({ lot }) => lot || "none"))].join(" / ") || "–");
  $("lot").classList.toggle("long", $("lot").textContent.length > 16);
  fill($("sensor"), sensors.map(({ name }) => make("option", {}, name)));
  $("sensor").hidden = sensors.length < 2;
  const cards = $("histograms");
  if (!histograms.length) return fill(cards, make("section.card", {}, make("small", {}, "No calibration is estimating anything")));
  if (cards.querySelectorAll("canvas").length !== histograms.length) {
    cards.replaceChildren(...histograms.map(() => make("section.card", {}, make("h2"), make("canvas"))));
  }
  histograms.forEach((trait, at) => {
    const card = cards.children[at], [title, canvas] = card.children;
    const mean = trait.mean === null || trait.classes.length ? "" : `mean ${digits(trait.mean)} `;
    title.replaceChildren(trait.name, make("small", {}, mean + trait.unit));
    card.classList.toggle("movable", trait.cuts.length > 0);
    card.onclick = trait.cuts.length ? withProgram((fresh) => openCuts(fresh, trait.name)) : null;
    drawHistogram(canvas, trait);
  });
}

async function updatePictures() {
  const sensor = program?.sensors.find(({ name }) => name === $("sensor").value);
  if (!sensor) return;
  const found = await get("pictures", { sensor: sensor.name }), { belt } = found;
  if ($("belt-card").hidden === sensor.camera) {
    $("belt-card").hidden = !sensor.camera;
    $(sensor.camera ? "histograms" : "belt-card").after($("spectra-card"));
  }
  if (found.error) drawNothing($("spectra"), found.error);
  else drawSpectra($("spectra"), found);
  write("spectra-note", found.error ? "" : [found.signal, found.axis_unit].filter(Boolean).join(", "));
  if (!belt) return drawNothing($("belt"), found.error ?? "Waiting for the camera");
  const picture = await createImageBitmap(new Blob([Uint8Array.from(atob(belt.jpeg), (letter) => letter.charCodeAt(0))]));
  write("belt-note", `${digits(belt.band, 4)} ${found.axis_unit}, ${digits(belt.width_mm)} mm wide; dashed: no grade`);
  drawBelt($("belt"), belt, picture);
  picture.close();
}

function withProgram(open) {
  return async () => {
    const fresh = await get("program", {}, LOST_MS).catch(() => null);
    if (document.querySelector("dialog")) return;
    if (fresh?.sensors.length) open(fresh);
    else dialog("Not now", make("p", {}, "The line does not answer, so nothing can be changed."));
  };
}

takeSecretFromAddress();
addEventListener("hashchange", takeSecretFromAddress);
$("lock").onclick = toggleLock;
$("open-lot").onclick = openLot;
$("open-reports").onclick = openReports;
$("open-cuts").onclick = withProgram(openCuts);
$("open-references").onclick = withProgram(openReferences);
$("open-calibrations").onclick = withProgram(openCalibrations);
repeat(500, updateGlance);
repeat(1000, updateProgram);
repeat(400, updatePictures);
setInterval(noticeSilence, 250);
