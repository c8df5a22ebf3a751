// Everything reaches the document as text nodes, so that no name can become markup.

const GRADE_COLOURS = ["#4cc9f0", "#f9a03f", "#b892ff", "#f7e463", "#ff8fb8", "#7fd1ae", "#5b8cff", "#d9a679"];
export const NO_GRADE = 255;
export const UNGRADED = "#8797a6";

export const $ = (id) => document.getElementById(id);
export const colourOf = (grade) => (grade === NO_GRADE || grade < 0 ? UNGRADED : (GRADE_COLOURS[grade] ?? "#d5dde4"));
export const count = (number) => Math.round(number).toLocaleString("en");
export const percent = (share) => `${(100 * share).toFixed(1)}%`;
export const digits = (number, precision = 3) => String(Number(number.toPrecision(precision)));
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function when(unixS) {
  const date = new Date(1000 * unixS);
  const today = date.toDateString() === new Date().toDateString();
  return date.toLocaleString("en-GB", { timeStyle: "short", ...(today ? {} : { dateStyle: "medium" }) });
}

// `kind` is a tag and its classes, such as "p.note".
export function make(kind, properties, ...children) {
  const [tag, ...classes] = kind.split(".");
  const { colour, width, ...rest } = properties ?? {};
  const element = Object.assign(document.createElement(tag), rest);
  element.classList.add(...classes);
  if (colour) element.style.setProperty("--colour", colour);
  if (width) element.style.width = width;
  element.append(...children.flat().filter(Boolean));
  return element;
}

// An unchanged alarm must not be announced again, nor a button replaced under a finger.
export function fill(parent, ...children) {
  const fresh = children.flat().filter(Boolean);
  const same = fresh.length === parent.childNodes.length && fresh.every((child, at) => child.isEqualNode?.(parent.childNodes[at]));
  if (!same) parent.replaceChildren(...fresh);
}

export function write(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

let toastTimer;
export function toast(text) {
  Object.assign($("toast"), { textContent: text, hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("toast").hidden = true), 4000);
}

// `attempt` runs work with the dialog's controls held, and shows a refusal in it.
export function dialog(title, body, wide = false) {
  const problem = make("p.problem", { role: "alert" });
  const close = make("button", { onclick: () => element.close() }, "Close");
  const head = make("div.row", {}, make("h2", {}, title), close);
  const element = make(wide ? "dialog.wide" : "dialog", { ariaLabel: title }, head, body, problem);
  element.addEventListener("close", () => element.remove());
  document.body.append(element);
  element.showModal();
  const say = (text) => (problem.textContent = sentence(text));
  async function attempt(work) {
    say("");
    const held = [...element.querySelectorAll("button:enabled")].filter((button) => button !== close);
    for (const button of held) button.disabled = true;
    try {
      await work();
    } catch (error) {
      say(error.message);
    }
    for (const button of held) button.disabled = false;
  }
  return { element, say, attempt, close: () => element.close() };
}

export function form(submit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  return make("form.stack", { onsubmit }, ...children);
}
