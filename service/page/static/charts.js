// Sizes are in rem, so that charts grow with the panel.

import { NO_GRADE, colourOf, digits, percent } from "./dom.js";

const INK = "#eef3f7", SOFT = "#a3b3c2", GRID = "#2e3d4d", CARD = "#17202a", GOOD = "#3ddc97", BAD = "#ff6b6b";

function sheet(canvas) {
  const root = getComputedStyle(document.documentElement), rem = parseFloat(root.fontSize);
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.textBaseline = "middle";
  const measure = (words, size = 0.9375, weight = 400) => {
    pen.font = `${weight} ${size * rem}px ${root.fontFamily}`;
    return pen.measureText(words).width;
  };
  // Centred on x, but kept on the canvas.
  function text(words, x, y, colour = SOFT, size = undefined, weight = undefined, backed = false) {
    const wide = measure(words, size, weight), left = Math.max(0, Math.min(x - wide / 2, width - wide));
    pen.fillStyle = CARD;
    if (backed) pen.fillRect(left - 0.3 * rem, y - 0.6 * rem, wide + 0.6 * rem, 1.2 * rem);
    pen.fillStyle = colour;
    pen.fillText(words, left, y);
  }
  function label(tick, x) {
    const words = digits(tick, 6), half = measure(words) / 2;
    if (x >= half && x <= width - half) text(words, x, height - 0.6 * rem);
  }
  // A point that is null breaks the line.
  function line(points, colour, thickness = 1, dashes = []) {
    Object.assign(pen, { strokeStyle: colour, lineWidth: thickness, lineJoin: "round" });
    pen.setLineDash(dashes);
    pen.beginPath();
    points.forEach((point, at) => point && (points[at - 1] ? pen.lineTo(...point) : pen.moveTo(...point)));
    pen.stroke();
  }
  return { pen, width, height, rem, measure, text, label, line };
}

const scale = (low, high, from, to) => (value) => from + ((value - low) / (high - low || 1)) * (to - from);
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

function ticks(low, high, most) {
  const least = (high - low) / Math.max(most, 2), power = 10 ** Math.floor(Math.log10(least));
  const step = [1, 2, 5, 10].find((each) => each * power >= least) * power, first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, at) => (first + at) * step);
}

export function drawNothing(canvas, words) {
  const { width, height, text } = sheet(canvas);
  text(words, width / 2, height / 2, SOFT, 1.0625);
}

// Returns the value that lies under a point of the canvas. `span` holds the axis still, and `chosen` is a cut.
export function drawHistogram(canvas, trait, span = null, chosen = null) {
  const { pen, width, height, rem, measure, text, label, line } = sheet(canvas);
  const bins = trait.counts[0].map((_, bin) => sum(trait.counts.map((row) => row[bin])));
  const [low, high] = span ?? [trait.low, trait.low + trait.width * bins.length];
  const classes = trait.classes.length > 0, floor = height - 1.5 * rem;
  const x = scale(low, high, 0, width), y = scale(0, Math.max(1, ...bins), floor, 2.1 * rem);
  const pitch = x(low + trait.width), gap = classes ? 0.3 * pitch : Math.min(2, pitch / 4);
  bins.forEach((items, bin) => {
    const left = x(trait.low + bin * trait.width);
    let below = 0;
    trait.counts.forEach((row, grade) => {
      pen.fillStyle = colourOf(grade);
      pen.fillRect(left + gap / 2, y(below + row[bin]), pitch - gap, y(below) - y(below + row[bin]));
      below += row[bin];
    });
    if (!classes) return;
    text(trait.classes[bin], left + pitch / 2, height - 0.6 * rem, INK, pitch > 5 * rem ? 1.0625 : 0.8);
    if (items && pitch > 3 * rem) text(percent(items / trait.items), left + pitch / 2, y(items) - 0.8 * rem, INK, 1.125, 700);
  });
  line([[0, floor + 0.5], [width, floor + 0.5]], GRID);
  for (const tick of classes ? [] : ticks(low, high, width / (3 * rem))) label(tick, x(tick));
  for (const cut of [...trait.cuts].sort((a, b) => (a === chosen) - (b === chosen))) {
    const words = digits(cut, 5), wide = measure(words, 1.125, 700) + 1.2 * rem;
    const colour = chosen === null || cut === chosen ? INK : SOFT;
    line([[x(cut), rem], [x(cut), floor]], colour, cut === chosen ? 4 : 2.5);
    pen.fillStyle = colour;
    pen.beginPath();
    pen.roundRect(x(cut) - wide / 2, 0, wide, 1.6 * rem, 0.4 * rem);
    pen.fill();
    text(words, x(cut), 0.85 * rem, CARD, 1.125, 700);
  }
  if (!trait.items) text("No graded items yet", width / 2, height / 2, SOFT, 1.0625, 400, true);
  return scale(0, width, low, high);
}

export function drawSpectra(canvas, { axis, spectra, spectra_grades: grades }) {
  const values = spectra.flat().filter((value) => value !== null);
  if (!values.length) return drawNothing(canvas, "Waiting for items");
  const { pen, width, height, rem, measure, text, label, line } = sheet(canvas);
  const least = Math.min(...values), most = Math.max(...values), margin = 0.05 * (most - least) || 1;
  const levels = ticks(least - margin, most + margin, height / (2.2 * rem));
  const left = Math.max(0, ...levels.map((level) => measure(digits(level)))) + 0.5 * rem;
  const first = Math.min(axis[0], axis.at(-1)), last = Math.max(axis[0], axis.at(-1));
  const x = scale(first, last, left, width), y = scale(least - margin, most + margin, height - 1.5 * rem, 0.5 * rem);
  for (const level of levels) {
    line([[left, y(level)], [width, y(level)]], GRID);
    text(digits(level), 0, y(level));
  }
  for (const tick of ticks(first, last, width / (3.4 * rem))) label(tick, x(tick));
  pen.globalAlpha = 0.8;
  spectra.forEach((spectrum, at) => {
    const points = spectrum.map((value, band) => (value === null ? null : [x(axis[band]), y(value)]));
    line(points, colourOf(grades[at]), 1.5, grades[at] === NO_GRADE ? [4, 4] : []);
  });
}

export function drawBelt(canvas, belt, picture) {
  const { pen, width, height, rem } = sheet(canvas);
  // The whole width of the belt, and as much of its length as fits.
  const pixelsAMm = height / belt.width_mm, long = belt.length_mm * pixelsAMm;
  pen.translate(Math.max(0, (width - long) / 2), 0);
  pen.drawImage(picture, 0, 0, long, height);
  pen.lineWidth = 0.15 * rem;
  for (const [along, across, length, breadth, grade] of belt.marks) {
    pen.strokeStyle = grade === NO_GRADE ? INK : colourOf(grade);
    pen.setLineDash(grade === NO_GRADE ? [3, 3] : []);
    pen.beginPath();
    pen.ellipse(along * long, across * height, (length * long) / 2 + 2.5, (breadth * height) / 2 + 2.5, 0, 0, 2 * Math.PI);
    pen.stroke();
  }
}

// Each second's slowest item, on a logarithmic axis.
export function drawLatency(canvas, { slowest, deadline_ms: deadline, history_s: history }) {
  const { pen, width, height, rem, text, line } = sheet(canvas);
  const top = Math.log10(Math.max(deadline, 1, ...slowest.map(([, ms]) => ms))) + 0.1, left = 2.6 * rem;
  const floor = height - 1.5 * rem, level = scale(-1, top, floor, 1.2 * rem), y = (ms) => level(Math.log10(Math.max(ms, 0.11)));
  for (let power = -1; power <= top; power += floor > 7 * rem ? 1 : 2) {
    line([[left, level(power)], [width, level(power)]], GRID);
    text(digits(10 ** power), 0, level(power));
  }
  const pitch = (width - left) / history;
  for (const [age, ms] of slowest) {
    pen.fillStyle = ms < deadline ? GOOD : BAD;
    pen.fillRect(width - (age + 1) * pitch, y(ms), Math.max(1, pitch - 1), floor - y(ms));
  }
  line([[left, y(deadline)], [width, y(deadline)]], INK, 2, [8, 5]);
  text(`deadline ${digits(deadline)} ms`, width, y(deadline) - 0.75 * rem, INK, 1, 700, true);
  text("slowest of each second, in ms", (width + left) / 2, height - 0.6 * rem);
}
