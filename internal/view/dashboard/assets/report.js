// The source of a report: data that the file itself holds.

const report = JSON.parse($("data").textContent);

function finds(task, search) {
  const {stdout, stderr} = task;
  return String(task.id) === search || [
    task.name, task.labels, task.status, task.host, task.command, task.message, stdout.head, stdout.tail, stderr.head, stderr.tail,
  ].some(text => text.toLowerCase().includes(search));
}

start({
  steers: false,
  statuses: FINAL_STATUSES.filter(status => report.tasks.some(task => task.status === status)),
  tasksNote: report.tasks.length < report.failed && [
    `This file holds ${groupDigits(report.tasks.length)} of ${counted(report.failed, "failed task")}. For all: `, h("code", report.list_all),
  ],
  async tasks({search, status, cause, host, offset, limit}) {
    const matching = report.tasks.filter(task => finds(task, search.trim().toLowerCase()) &&
      (!status || task.status === status) && (!cause || task.cause === cause) && (!host || task.host === host));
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
