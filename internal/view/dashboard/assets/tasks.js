// The table of tasks, with its search, filters and pages.

const PAGE_SIZE = 25, FIRST_FINDS_MS = 300;

const table = {
  request: null, // the AbortController of the page that is on its way
  restUntil: 0, // a refresh before then would keep the host busy
  reveal: Object.values(filterOf(view)).some(Boolean), // the next page is to be scrolled to
};

const setFilter = (changes, inPlace) => go({offset: 0, ...changes}, inPlace);

function showFilter() {
  $("status").value = view.status;
  if ($("search").value !== view.search) $("search").value = view.search;
  showChips();
}

function applyFilter() {
  showFilter();
  $("tasks").setAttribute("aria-busy", "true");
  loadTasks();
  const {request} = table;
  if (view.search.trim() && !view.offset) setTimeout(() => showFirstFinds(request), FIRST_FINDS_MS);
}

// A search may read all the output before it answers. Meanwhile the tasks with just that id or name are shown.
async function showFirstFinds(request) {
  if (table.request !== request) return;
  const {search, ...filter} = filterOf(view), text = search.trim();
  const exact = /^#?\d+$/.test(text) ? {id: text.replace("#", "")} : {name: text};
  const {tasks} = await source.tasks({...filter, ...exact, limit: PAGE_SIZE}, request.signal).catch(() => ({tasks: []}));
  if (table.request !== request) return;
  $("tasks").removeAttribute("aria-busy");
  show($("rows"), tasks.filter(task => exact.id || task.name === text).map(taskRow), h("tr", h("td.empty", {colspan: 3}, "Searching the output…")));
  showPager({tasks: []});
}

function showChips() {
  const {cause, host, stage} = view, group = shown?.failure_groups.find(group => group.key === cause);
  const chip = (field, text) => h("button.chip", {on: ["narrow", {[field]: ""}], "aria-label": `Remove the filter ${text}`},
    h("span.clipped", text), "×");
  show($("chips"), cause && chip("cause", group ? phrases(group.title, group.message) : cause),
    stage && chip("stage", "stage " + stage), host && chip("host", "on " + host));
}

async function loadTasks() {
  table.request?.abort();
  const request = table.request = new AbortController(), began = performance.now();
  const page = await source.tasks({...filterOf(view), limit: PAGE_SIZE}, request.signal)
    .catch(error => ({tasks: [], error: error.message}));
  if (request.signal.aborted) return;
  table.request = null;
  table.restUntil = performance.now() + 5 * (performance.now() - began);
  if (!page.error && !page.tasks.length && view.offset > 0) return setFilter({}, true); // a replay has emptied the page
  $("tasks").removeAttribute("aria-busy");
  show($("rows"), page.tasks.length ? page.tasks.map(taskRow) : h("tr", h("td.empty", {colspan: 3}, page.error ?? "No task to show.")));
  showPager(page);
  if (table.reveal) $("tasks").scrollIntoView();
  table.reveal = false;
}

// refreshTasks reports whether it has begun to load the page again.
function refreshTasks() {
  if (table.request || performance.now() < table.restUntil) return false;
  loadTasks();
  return true;
}

const taskBadge = task => task.next ? badge(task.next, task.next) : badge(task.status, task.title);

const hasTime = task => task.host !== "" && (task.status !== "running" || !!task.start);
const hasCPU = task => task.host !== "" && (task.status !== "running" || task.measured);

function taskRow(task) {
  const on = ["open", {id: task.id}], ran = hasTime(task), memory = task.rss || task.max_rss;
  const message = task.next ? [task.title, task.message].filter(Boolean).join(": ") : task.message;
  return h("tr", {on},
    h("td.id", h("button.link", {on, "aria-label": `Open task ${task.id}`}, task.id)),
    h("td.result", taskBadge(task), task.attempt > 1 && h("small.faint", {title: "attempts"}, ` ×${task.attempt}`)),
    h("td", h("p.clipped", task.name && h("b", task.name + " "), h("code", task.command)),
      message && h("p.clipped.message", h("code", message)),
      task.doing && h("p.clipped.doing.faint", task.doing)),
    h("td.host.clipped", task.host),
    h("td.time", ran && duration(task.seconds)),
    h("td.measure", hasCPU(task) && duration(task.cpu)),
    h("td.measure", memory > 0 && size(memory)));
}

function showPager({tasks, more, total}) {
  const {offset} = view;
  // A button that is really disabled would lose the focus.
  const button = (text, to, enabled) => h("button", {id: "page-" + text.toLowerCase(), on: ["page", to], "aria-disabled": String(!enabled)}, text);
  show($("pager"),
    h("span", {id: "range"}, tasks.length > 0 &&
      `${groupDigits(offset + 1)}–${groupDigits(offset + tasks.length)}${total ? " of " + groupDigits(total) : ""}`),
    h("span.faint.grow", source.tasksNote),
    h("span.buttons",
      button("First", 0, offset > 0), button("Previous", offset - PAGE_SIZE, offset > 0), button("Next", offset + PAGE_SIZE, more),
      button("Last", Math.floor((total - 1) / PAGE_SIZE) * PAGE_SIZE, more && total)));
}

actions.narrow = changes => setFilter(changes);

actions.page = offset => {
  table.reveal = $("tasks").getBoundingClientRect().top < 0;
  go({offset});
};

actions.filter = filter => {
  go({...NO_FILTER, ...filter});
  $("tasks").scrollIntoView();
  $("status").focus({preventScroll: true});
};

function startTasks() {
  const names = {"": "Any status", failed: "All failed"};
  show($("status"), ["", ...source.statuses].map(value => h("option", {value}, names[value] ?? value)));
  showFilter();
  $("status").addEventListener("change", () => setFilter({status: $("status").value, search: $("search").value}));
  let typing;
  $("search").addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(() => setFilter({search: $("search").value}, view.search !== ""), 250);
  });
  document.addEventListener("keydown", event => {
    if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.closest("input, dialog")) return;
    event.preventDefault();
    $("search").focus();
    $("search").select();
  });
}
