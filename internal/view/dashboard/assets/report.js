// The source of a report: data that the file itself holds.

const report = JSON.parse($("data").textContent);

// rank is 0 for a task that a search does not find, and the higher the more exact the match.
function rank(task, search) {
  const {stdout, stderr} = task, text = search.toLowerCase();
  if (String(task.id) === search.replace(/^#/, "")) return 3;
  if (search && task.name === search) return 2;
  return +(task.title === "exit " + text.replace(/^exit (code )?/, "") || [
    task.name, task.labels, task.status, task.signal, task.host, task.command, task.message, stdout.head, stdout.tail, stderr.head, stderr.tail,
  ].some(field => field.toLowerCase().includes(text)));
}

start({
  steers: false,
  statuses: FINAL_STATUSES.filter(status => report.tasks.some(task => task.status === status)),
  tasksNote: report.tasks.length < report.failed && [
    `This file holds ${groupDigits(report.tasks.length)} of ${counted(report.failed, "failed task")}. For all: `, h("code", report.list_all),
  ],
  async tasks({search, status, cause, host, stage, offset, limit}) {
    const matching = report.tasks
      .filter(task => Object.entries({status, cause, host, stage}).every(([field, value]) => !value || task[field] === value))
      .map(task => [rank(task, search.trim()), task]).filter(([rank]) => rank).sort(([a], [b]) => b - a).map(([, task]) => task);
    return {tasks: matching.slice(offset, offset + limit), more: offset + limit < matching.length, total: matching.length};
  },
  async detail(id) {
    const task = report.tasks.find(task => task.id === id);
    if (!task) throw new Error(`Task ${id} is not among those that this file holds.`);
    return task;
  },
});

show($("tasks-title"), "Failed tasks");
show($("controls"), h("span.faint", `Report of ${dateAndClock(report.written)}`));
$("tasks").hidden = !report.failed;
showJob(report);
loadTasks();
