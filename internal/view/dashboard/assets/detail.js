// One attempt of one task, with its output.

let opening = 0; // counts requests, so that a slow answer does not replace a later one
let opened; // the task, as last shown

actions.open = ({id, attempt = 0}) => go({task: id, attempt});

// loadDetail makes the dialog show what the view asks for.
async function loadDetail() {
  const turn = ++opening, dialog = $("detail");
  if (!view.task) return dialog.close();
  try {
    const task = await source.detail(view.task, view.attempt);
    if (turn !== opening) return;
    const same = dialog.open && opened.id === task.id && opened.attempt === task.attempt;
    show(dialog, taskDetail(opened = task));
    if (!dialog.open) dialog.showModal();
    if (!same) dialog.querySelectorAll(".stream pre").forEach(pre => pre.scrollTop = pre.scrollHeight);
  } catch (error) {
    if (turn !== opening) return;
    toast(error.message);
    if (!dialog.open) go(NO_TASK, true);
  }
}

// refreshDetail follows a task that is yet to run again.
const refreshDetail = () => $("detail").open && (opened.next || !opened.final) && loadDetail();

$("detail").addEventListener("close", () => view.task === opened.id && !$("detail").open && go(NO_TASK));
$("detail").addEventListener("mousedown", event => event.detail === 1 && event.target === $("detail") && $("detail").close());

function taskDetail(task) {
  const ran = task.host !== "", attempts = task.attempts ?? [];
  const facts = [
    ["Name", task.name], ["Labels", task.labels], ["Line", task.line], ["Host", task.host],
    ["Started", ran && task.start && dateAndClock(task.start)], ["Time", ran && duration(task.seconds)],
    ["CPU", ran && `${duration(task.cpu)} on ${counted(task.cores, "core")}`], ["Peak memory", ran && (task.max_rss ? size(task.max_rss) : "not measured")],
  ];
  const replayable = source.steers && takesOrders(shown) && task.final && !task.next && task.status !== "skipped" && task.status !== "invalid" &&
    task.attempt === attempts.at(-1).attempt;
  const force = task.status === "success";
  return h("div.sheet",
    h("div.toolbar", h("h2", {id: "detail-title"}, `Task ${task.id}`), h("span.grow", task.next && [taskBadge(task), " after "], badge(task.status, task.title)),
      h("span.buttons",
        replayable && h("button", {id: "replay-task", on: ["replay", {id: task.id, force}]}, force ? "Run again" : "Replay"),
        h("button", {on: ["close"], autofocus: true}, "Close"))),
    h("div.buttons", attempts.length > 1 && attempts.map(({attempt, status, title}) => h("button", {
      on: ["open", {id: task.id, attempt}], "aria-pressed": String(attempt === task.attempt),
    }, h("i.key", {"data-status": status}), `Attempt ${attempt}: ${title}`))),
    h("pre", {id: "command", tabindex: 0}, task.command),
    task.message && h("p.message", h("code", task.message)),
    h("dl.facts", facts.filter(([, value]) => value).map(([name, value]) => h("div", h("dt", name), h("dd", value)))),
    task.dropped > 0 && h("p.notice", `The output limit cut ${size(task.dropped)} from the middle.`),
    ran && ["stderr", "stdout"].map(name => stream(task, name)));
}

function stream(task, name) {
  const {bytes, head, skipped, tail, error} = task[name], url = bytes > 0 && source.downloadURL?.(task, name);
  return h("div.stream",
    h("h3", name, h("small", bytes ? size(bytes) : "empty", url && [" · ", h("a", {href: url}, "download")])),
    error ? h("p.notice.bad", error)
      : bytes > 0 && h("pre", {id: name, tabindex: 0, "aria-label": name}, head, skipped > 0 && h("mark", `${size(skipped)} not shown`), tail));
}
