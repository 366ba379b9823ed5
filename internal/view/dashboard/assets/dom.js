// Building and updating the page. Text only ever becomes a text node or the
// value of an attribute, so nothing that a task holds can become markup.

const $ = id => document.getElementById(id);

// Characters that hide or reorder text are shown as escapes.
const UNSAFE = /[\0-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\p{Bidi_Control}]/gu;

function printable(text) {
  return String(text).replace(UNSAFE, char => {
    const code = char.charCodeAt(0), hex = code.toString(16);
    return char === "\r" ? "\\r" : code > 0xff ? "\\u" + hex.padStart(4, "0") : "\\x" + hex.padStart(2, "0");
  });
}

// toNodes flattens children and drops those that a condition left false or empty.
function toNodes(children) {
  return children.flat(Infinity).filter(child => child || child === 0)
    .map(child => child instanceof Node ? child : new Text(printable(child)));
}

const SVG_TAGS = new Set(["svg", "g", "path", "rect", "line", "circle", "text"]);

// h makes an element: h("p.faint", {title: "x"}, "text"). The attributes may be
// left out. Among them, "on" is [name, argument] of the action that a click runs.
function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  if (classes.length) element.setAttribute("class", classes.join(" "));
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "on") element.dataset.on = JSON.stringify(value);
    else if (name === "style") element.style.cssText = value; // the policy forbids the attribute
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : printable(value));
  }
  element.append(...toNodes(children));
  return element;
}

// show makes parent hold children. It touches only what differs, so that focus,
// selection and scrolling survive an update.
function show(parent, ...children) {
  const wanted = toNodes(children), present = [...parent.childNodes];
  present.slice(wanted.length).forEach(node => node.remove());
  wanted.forEach((node, i) => {
    const old = present[i];
    if (!old) parent.append(node);
    else if (old.nodeName !== node.nodeName) old.replaceWith(node);
    else if (node instanceof Text) old.data === node.data || (old.data = node.data);
    else {
      copyAttributes(node, old);
      show(old, [...node.childNodes]);
    }
  });
}

function copyAttributes(from, to) {
  to.getAttributeNames().filter(name => !from.hasAttribute(name)).forEach(name => to.removeAttribute(name));
  for (const {name, value} of from.attributes) {
    if (to.getAttribute(name) === value) continue;
    if (name === "style") to.style.cssText = value;
    else to.setAttribute(name, value);
  }
}

const actions = {};

document.addEventListener("click", event => {
  const target = event.target.closest("[data-on]");
  const selecting = target?.matches("tr") && !getSelection().isCollapsed;
  if (!target || selecting) return;
  const [name, argument] = JSON.parse(target.dataset.on);
  actions[name](argument, target);
});

actions.close = (_, button) => button.closest("dialog").close();

actions.copy = async (_, button) => {
  const code = button.previousElementSibling;
  getSelection().selectAllChildren(code);
  toast(await navigator.clipboard?.writeText(code.textContent).then(() => "Copied.", () => "") || "Selected: copy it with the keyboard.");
};

const shellCommand = text => h("div.command", h("code", text), h("button.quiet", {on: ["copy"], "aria-label": "Copy the command"}, "Copy"));

let toastTimer;

function toast(text) {
  show($("toast"), text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => show($("toast")), 6000);
}

function showTip(event) {
  const target = event.target.closest?.("[data-tip]"), tip = $("tip");
  tip.hidden = !target;
  if (!target) return;
  show(tip, target.dataset.tip);
  const box = target.getBoundingClientRect(), above = box.top - tip.offsetHeight - 6;
  const left = Math.min(box.left + (box.width - tip.offsetWidth) / 2, document.documentElement.clientWidth - tip.offsetWidth - 6);
  tip.style.left = scrollX + Math.max(6, left) + "px";
  tip.style.top = scrollY + (above > 0 ? above : box.bottom + 6) + "px";
}

document.addEventListener("pointerover", showTip);
document.addEventListener("focusin", showTip);
