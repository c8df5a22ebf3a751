// Moving a cut point, with a preview of the yield.

import { change, get } from "./api.js";
import { drawHistogram } from "./charts.js";
import { colourOf, count, dialog, digits, fill, make, percent, toast } from "./dom.js";

export function openCuts(program, firstTrait) {
  const cuts = program.histograms.flatMap((trait) => trait.cuts.map((old) => ({ trait, old })));
  if (!cuts.length) return dialog("Cut points", make("p.note", {}, "The grade rules have no cut point on a quantity."));
  let chosen, valueAt, asking, askAgain;
  const canvas = make("canvas"), table = make("table", { id: "preview" }), basis = make("p.note");
  const input = make("input", { type: "number", step: "any", ariaLabel: "New cut point", oninput: preview });
  const apply = make("button.primary", { onclick: submit, disabled: true }, "Move the cut point");
  const choices = cuts.map((cut) => make("button", { onclick: () => choose(cut) }, `${cut.trait.name} at ${digits(cut.old, 5)}`));
  const stepper = (label, name, steps) =>
    make("button.step", { ariaLabel: name, onclick: () => set(input.valueAsNumber + steps * step()) }, label);
  const controls = [stepper("−", "Lower", -1), input, stepper("+", "Raise", 1), basis, apply];
  basis.classList.add("grow");
  const body = make("div.stack", {}, make("div.row.wrap", {}, choices), canvas, table, make("div.row", {}, controls));
  const box = dialog("Move a cut point", body, true);

  const step = () => 10 ** Math.floor(Math.log10(chosen.trait.width) + 1e-9);
  const move = () => ({ seen: program.version, trait: chosen.trait.name, old: chosen.old, new: input.valueAsNumber });

  function set(value) {
    input.value = Number.isFinite(value) ? digits(Math.round(value / step()) * step(), 10) : chosen.old;
    preview();
  }

  function choose(cut) {
    chosen = cut;
    choices.forEach((button, at) => (button.ariaPressed = cuts[at] === cut));
    input.value = cut.old;
    preview();
  }

  // One request at a time. Only a move whose preview is showing can be made.
  async function preview() {
    apply.disabled = true;
    askAgain = true;
    if (asking) return;
    asking = true;
    while (askAgain) {
      askAgain = false;
      const asked = move(), { trait } = chosen;
      try {
        if (Number.isNaN(asked.new)) throw new Error("Give the cut point as a number.");
        show(await get("preview", asked), trait, asked.new);
        apply.disabled = askAgain || asked.new === asked.old;
        box.say("");
      } catch (error) {
        box.say(error.message);
      }
    }
    asking = false;
  }

  function show({ items, grades, histogram }, trait, value) {
    valueAt = drawHistogram(canvas, histogram, [trait.low, trait.low + trait.width * trait.counts[0].length], value);
    const row = (cell, ...cells) => make("tr", {}, cells.map((content) => make(cell, {}, content)));
    const rows = grades.map(({ name, now, after }, at) => {
      const points = (100 * (after - now)) / items;
      const difference = after === now ? "–" : `${points > 0 ? "+" : "−"}${Math.abs(points).toFixed(1)}`;
      return row("td", [make("span.dot", { colour: colourOf(at) }), name], percent(now / items), percent(after / items), difference);
    });
    fill(table, items ? [row("th", "Grade", "Now", "After", "Change, points"), ...rows] : []);
    const over = items ? `Yield over the last ${count(items)} items.` : "No items yet to preview on.";
    basis.textContent = `${trait.unit ? `${trait.unit}. ` : ""}${over}`;
  }

  function submit() {
    const asked = move();
    box.attempt(async () => {
      await change({ change: "cut", ...asked });
      box.close();
      toast(`${asked.trait} is now cut at ${asked.new}`);
    });
  }

  canvas.onpointerdown = canvas.onpointermove = (event) => event.buttons && valueAt && set(valueAt(event.offsetX));
  choose(cuts.find(({ trait }) => trait.name === firstTrait) ?? cuts[0]);
}
