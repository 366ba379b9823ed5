// One attempt of one task, with its output.

let opening = 0; // counts requests, so that a slow answer does not replace a later one
let loading = false;
let opened; // the task, as last shown

actions.open = ({id, attempt = 0}) => go({task: id, attempt});

// loadDetail makes the dialog show what the view asks for.
async function loadDetail() {
  const turn = ++opening, dialog = $("detail");
  loading = view.task > 0;
  if (!loading) {
    opened = {}; // the close event comes later, and must not undo a step forward to the same task
    return dialog.close();
  }
  try {
    const task = await source.detail(view.task, view.attempt);
    if (turn !== opening) return;
    const same = dialog.open && opened.id === task.id && opened.attempt === task.attempt;
    if (same && task.unheard) Object.assign(task, {stdout: opened.stdout, stderr: opened.stderr});
    // Output stays scrolled to its end as it grows, unless the reader has scrolled back.
    const streams = () => [...dialog.querySelectorAll(".stream pre")];
    const held = same ? streams().filter(pre => pre.scrollHeight - pre.scrollTop - pre.clientHeight > 4) : [];
    show(dialog, taskDetail(opened = task));
    if (!dialog.open) dialog.showModal();
    streams().forEach(pre => held.includes(pre) || (pre.scrollTop = pre.scrollHeight));
  } catch (error) {
    if (turn !== opening) return;
    toast(error.message);
    if (!dialog.open) go(NO_TASK, true);
  } finally {
    if (turn === opening) loading = false;
  }
}

// refreshDetail follows a task that runs or waits. It reports false if it must be called again.
function refreshDetail() {
  if (loading) return false;
  if ($("detail").open && (opened.next || !opened.final || opened.attempts?.at(-1)?.status === "running")) loadDetail();
  return true;
}

$("detail").addEventListener("close", () => view.task === opened.id && !$("detail").open && go(NO_TASK));
$("detail").addEventListener("mousedown", event => event.detail === 1 && event.target === $("detail") && $("detail").close());

function taskDetail(task) {
  const ran = hasTime(task), running = task.status === "running", attempts = task.attempts ?? [];
  const facts = [
    ["Name", task.name], ["Labels", task.labels], ["Line", task.line], ["Host", task.host],
    ["Started", ran && task.start && dateAndClock(task.start)], ["Time", ran && duration(task.seconds)],
    ["CPU", hasCPU(task) && `${duration(task.cpu)} on ${counted(task.cores, "core")}`],
    running ? ["Memory now", task.measured && size(task.rss ?? 0)] : ["Peak memory", ran && (task.max_rss ? size(task.max_rss) : "not measured")],
  ];
  const replayable = source.steers && takesOrders(shown) && task.final && !task.next && task.status !== "skipped" && task.status !== "invalid" &&
    task.attempt === attempts.at(-1).attempt;
  const force = task.status === "success";
  return h("div.sheet",
    h("div.toolbar", h("h2", {id: "detail-title"}, `Task ${task.id}`), h("span.grow", task.next && [taskBadge(task), " after "], badge(task.status, task.title)),
      h("span.buttons",
        replayable && h("button", {id: "replay-task", on: ["replay", {id: task.id, force}]}, force ? "Run again" : "Replay"),
        source.steers && shown && isLive(shown) && !isSilent(shown) && task.doing &&
          h("button", {id: "cancel-task", on: ["cancelTask", {id: task.id, command: task.command}]}, "Cancel task"),
        h("button", {on: ["close"], autofocus: true}, "Close"))),
    h("div.buttons", attempts.length > 1 && attempts.map(({attempt, status, title}) => h("button", {
      on: ["open", {id: task.id, attempt}], "aria-pressed": String(attempt === task.attempt),
    }, h("i.key", {"data-status": status}), `Attempt ${attempt}: ${title}`))),
    h("pre", {id: "command", tabindex: 0}, task.command),
    task.message && h("p.message", h("code", task.message)),
    task.doing && h("p.doing.faint", sentence(task.doing)),
    h("dl.facts", facts.filter(([, value]) => value).map(([name, value]) => h("div", h("dt", name), h("dd", value)))),
    task.dropped > 0 && h("p.notice", `The output limit cut ${size(task.dropped)} from the middle.`),
    (ran || running) && ["stderr", "stdout"].map(name => stream(task, name)));
}

function stream(task, name) {
  const {bytes, head, skipped, tail, error} = task[name], url = bytes > 0 && task.status !== "running" && source.downloadURL?.(task, name);
  return h("div.stream", {"data-key": name},
    h("h3", name, h("small", bytes ? size(bytes) : "empty", url && [" · ", h("a", {href: url}, "download")])),
    error ? h("p.notice.bad", error)
      : bytes > 0 && h("pre", {id: name, tabindex: 0, "aria-label": name}, head, skipped > 0 && h("mark", `${size(skipped)} not shown`), tail));
}
