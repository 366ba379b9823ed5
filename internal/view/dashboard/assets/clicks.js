// What clicks do. An element names its action in the attribute that h calls "on".

const actions = {};

// The second click of a double click would land on whatever the first has put there: the
// opposite button, a dialog, or the page behind one. Only fields and the pager take it.
let firstClicked;

document.addEventListener("click", event => {
  if (event.detail <= 1) firstClicked = event.target;
  else if (event.target !== firstClicked || !event.target.closest("label, input, select, #pager")) {
    event.preventDefault();
    event.stopPropagation();
  }
}, {capture: true});

// Nor does it select text there, or take the focus.
document.addEventListener("mousedown", event => event.detail > 1 && firstClicked?.closest("button") && event.preventDefault());

document.addEventListener("keydown", event => event.key === "Enter" && event.repeat && event.preventDefault());

document.addEventListener("click", event => {
  const target = event.target.closest("[data-on]");
  const selecting = target?.matches("tr") && !getSelection().isCollapsed;
  if (!target || selecting || target.ariaDisabled === "true") return;
  const [name, argument] = JSON.parse(target.dataset.on);
  actions[name](argument, target);
});

actions.close = (_, button) => button.closest("dialog").close();

const copy = text => navigator.clipboard?.writeText(text).then(() => true, () => false);

actions.copy = async (_, button) => {
  const code = button.previousElementSibling;
  getSelection().selectAllChildren(code);
  toast(await copy(code.textContent) ? "Copied." : "Selected: copy it with the keyboard.");
};
