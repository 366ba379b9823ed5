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

// An element that is known by one of these keeps its place in the page, and the focus, as its neighbours come and go.
const identity = node => node.nodeName + (node.id || node.dataset?.key || node.dataset?.on || node.classList?.[0] || "");

// show makes parent hold children. It touches only what differs, so that focus,
// selection and scrolling survive an update.
function show(parent, ...children) {
  const present = new Map();
  for (const node of parent.childNodes) present.get(identity(node))?.push(node) ?? present.set(identity(node), [node]);
  const nodes = toNodes(children).map(node => update(present.get(identity(node))?.shift(), node));
  [...present.values()].flat().forEach(node => node.remove());
  nodes.reduce((place, node) => {
    // Moving an element takes the focus from it, so those before it give way instead.
    while (place !== node && node.contains(document.activeElement)) {
      place = place.nextSibling;
      place.previousSibling.remove();
    }
    if (place !== node) parent.insertBefore(node, place);
    return node.nextSibling;
  }, parent.firstChild);
}

// update makes old, if there is one, like node, and returns the one to keep.
function update(old, node) {
  if (!old) return node;
  if (node instanceof Text) old.data === node.data || (old.data = node.data);
  else {
    copyAttributes(node, old);
    show(old, [...node.childNodes]);
  }
  return old;
}

function copyAttributes(from, to) {
  to.getAttributeNames().filter(name => !from.hasAttribute(name)).forEach(name => to.removeAttribute(name));
  for (const {name, value} of from.attributes) {
    if (to.getAttribute(name) === value) continue;
    if (name === "style") to.style.cssText = value;
    else to.setAttribute(name, value);
  }
}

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
