// One attempt of one task, with its output.

let opening = 0; // counts requests, so that a slow answer does not replace a later one

actions.open = async ({id, attempt = 0}) => {
  const turn = ++opening, dialog = $("detail");
  try {
    const task = await source.detail(id, attempt);
    if (turn !== opening) return;
    show(dialog, taskDetail(task));
    if (!dialog.open) dialog.showModal();
    dialog.querySelectorAll(".stream pre").forEach(pre => pre.scrollTop = pre.scrollHeight);
  } catch (error) {
    toast(error.message);
  }
};

$("detail").addEventListener("pointerdown", event => event.target === $("detail") && $("detail").close());

function taskDetail(task) {
  const ran = task.host !== "", attempts = task.attempts ?? [];
  const facts = [
    ["Name", task.name], ["Labels", task.labels], ["Line", task.line], ["Host", task.host],
    ["Started", ran && task.start && dateAndClock(task.start)], ["Time", ran && duration(task.seconds)],
    ["CPU", ran && `${duration(task.cpu)} on ${counted(task.cores, "core")}`], ["Peak memory", ran && (task.max_rss ? size(task.max_rss) : "not measured")],
  ];
  const replayable = source.steers && task.final && task.status !== "skipped" && task.status !== "invalid" &&
    task.attempt === attempts.at(-1).attempt;
  const force = task.status === "success";
  return h("div.sheet",
    h("div.toolbar", h("h2", {id: "detail-title"}, `Task ${task.id}`), h("span.grow", badge(task.status, task.title)),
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
