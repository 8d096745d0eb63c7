// The page holds the files and every choice. The server may forget them at any time.
const MOST_MEGABYTES = 50;
const COLUMNS = {
  date: "Day", spend: "Spend", revenue: "Revenue", conversions: "Conversions", budget: "Budget", status: "Status",
  impression_share: "Impression share",
};

const $ = id => document.getElementById(id);
const element = (tag, properties = {}, ...children) => {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
};

let files = [];
let choices = {};
let earlier = null; // An earlier plan's file.
let account = null;
let readings = 0; // Counts each reading, so that the answer to an older one is dropped.
let planning = false;
let limitsGoal = null; // The floor and the margin mean other things under another goal.
let shownLimits = null;

async function post(path, body) {
  let response;
  try {
    response = await fetch(path, { method: "POST", body });
  } catch {
    throw { error: "Bidwell did not answer. If its window was closed, start it again; if a file has changed, drop it again." };
  }
  if (response.ok || response.status === 410) return response;
  throw await response.json().catch(() => ({ error: `Something went wrong (${response.status}). The window that runs Bidwell says more.` }));
}

function forget(key = account?.key) {
  if (key) fetch(`accounts/${key}`, { method: "DELETE", keepalive: true }).catch(() => {});
}

async function upload() {
  if (files.reduce((sum, file) => sum + file.size, 0) > MOST_MEGABYTES * 1e6) {
    throw { error: `The files come to over ${MOST_MEGABYTES} MB. Export fewer days.` };
  }
  const form = new FormData();
  form.append("choices", JSON.stringify(choices));
  for (const file of files) form.append("files", file);
  if (earlier) form.append("earlier", earlier);
  return (await post("accounts", form)).json();
}

async function ask(path, limits) {
  const asked = account;
  const response = await post(`accounts/${asked.key}/${path}`, limits);
  if (response.ok) return response;
  if (asked !== account) throw {};
  asked.key = (await upload()).key;
  return post(`accounts/${asked.key}/${path}`, limits);
}

async function read() {
  const reading = ++readings;
  forget();
  account = null;
  showFiles();
  $("problem").hidden = $("read").hidden = $("leads").hidden = $("plan").hidden = true;
  $("reset").hidden = !Object.keys(choices).length;
  $("more").hidden = !files.length;
  $("status").textContent = files.length ? "Reading…" : "";
  if (!files.length) return;
  try {
    const found = await upload();
    if (reading !== readings) return forget(found.key);
    account = found;
    if (account.goal !== limitsGoal) $("floor").value = $("worth").value = "";
    limitsGoal = account.goal;
    showWhatWasRead();
    showLeads();
    showLimits();
    await plan();
  } catch (problem) {
    if (reading === readings) showProblem(problem);
  }
  if (reading === readings) $("status").textContent = "";
}

function choose({ columns = {}, ...others }, replace = false) {
  if (others.goal || others.by) delete choices.lead_value; // Those were for other names, or for revenue.
  Object.assign(choices, others);
  for (const [role, names] of Object.entries(columns)) {
    choices.columns ??= {};
    choices.columns[role] = [...(replace ? [] : choices.columns[role] ?? []), ...names];
  }
  read();
}

function undoChoices() {
  choices = {};
  earlier = null;
  $("more-form").reset();
}

function setFiles(chosen) {
  // A choice made for one file may be wrong for another.
  if (!files.every(file => chosen.includes(file))) undoChoices();
  files = chosen;
  $("budget").value = "";
  read();
}

function addFiles(added) {
  const same = (a, b) => a.name === b.name && a.size === b.size && a.lastModified === b.lastModified;
  setFiles([...files, ...[...added].filter(file => !files.some(other => same(file, other)))]);
}

function showFiles() {
  $("chosen").replaceChildren(...files.map(file => element("li", {}, file.name, element("button", {
    type: "button", ariaLabel: `Remove ${file.name}`, onclick: () => setFiles(files.filter(other => other !== file)),
  }, "×"))));
}

function showProblem({ error, question = "", answers = [] }) {
  $("error").textContent = error;
  $("question").textContent = question;
  $("answers").replaceChildren(...answers.map(([text, choice]) => element("button", { type: "button", onclick: () => choose(choice) }, text)));
  $("problem").hidden = false;
}

function showWhatWasRead() {
  const capital = text => text[0].toUpperCase() + text.slice(1);
  const row = (tag, cells) => element("tr", {}, ...cells.map((cell, i) => element(tag, { className: i ? "" : "left" }, cell)));
  const headers = ["From", "Spend", capital(account.goal), `${capital(account.level)}s`, "Days"];
  $("totals").replaceChildren(row("th", headers), ...account.rows.map(cells => row("td", cells)));
  const menu = (label, options, value, onchange) => {
    const select = element("select", { onchange: () => onchange(select.value) }, ...options.map(text => new Option(text, text)));
    select.value = value ?? "";
    return element("label", {}, label, select);
  };
  $("columns").replaceChildren(
    menu("Get the most", ["revenue", "conversions"], account.goal, goal => choose({ goal })),
    menu("Plan by", account.headers, account.columns.name, by => choose({ by })),
    ...Object.entries(COLUMNS).map(([role, label]) => menu(
      `${label} column`, account.headers, account.columns[role], name => choose({ columns: { [role]: [name] } }, true),
    )),
  );
  $("read").hidden = false;
}

function showLeads() {
  const given = new Map(Object.entries(choices.lead_value ?? {}));
  $("lead-values").replaceChildren(...account.leads.map(([name, inFile]) => element("label", {}, name, element("input", {
    type: "number", min: 0, step: "any", title: name, value: given.get(name) ?? "", placeholder: inFile ?? "Unknown",
  }))));
  $("leads").hidden = !account.leads.length;
}

function showLimits() {
  const isRevenue = account.goal === "revenue";
  const currency = account.currency ? `(${account.currency})` : "";
  $("budget-label").textContent = `Daily budget ${currency}`;
  $("floor-label").textContent = isRevenue ? "Floor on return (ROAS)" : `Limit per conversion ${currency}`;
  $("worth-label").textContent = isRevenue ? "Your margin (%)" : `Value of a conversion ${currency}`;
  $("worth").placeholder = account.worth_is_read ? "As in the file" : "Unknown";
  $("budget").value ||= Math.ceil(account.budget * 100) / 100;
  setRange("budget", 2 * account.budget, 1);
  setRange("floor", 2 * ((isRevenue ? account.roi : 1 / (account.roi || 1)) || 1), 0);
  $("limits").hidden = !account.settable;
  for (const button of $("downloads").querySelectorAll("[data-platform]")) {
    button.hidden = !account.settable || !account.imports.includes(button.dataset.platform);
  }
  shownLimits = null;
}

function setRange(field, most, firstStep) {
  const step = 10 ** Math.floor(Math.log10(most / 50));
  Object.assign($(`${field}-slider`), { min: firstStep * step, max: Math.ceil(most / step) * step, step, value: $(field).value || 0 });
}

const limits = () => JSON.stringify(Object.fromEntries(["budget", "floor", "worth"].map(name => [name, Number($(name).value) || null])));

// One plan is asked for at a time, and then the one for wherever the limits have moved meanwhile.
async function plan() {
  if (planning) return;
  planning = true;
  setBusy(true);
  $("download-notes").replaceChildren();
  while (account && shownLimits !== limits()) {
    const [asked, wanted] = [account, limits()];
    const answer = $("budget").valueAsNumber > 0
      ? await ask("plan", wanted).then(response => response.json(), problem => problem)
      : { error: "Type a daily budget above 0." };
    if (asked !== account) continue;
    shownLimits = wanted;
    $("plan-error").hidden = !answer.error;
    $("plan-error").textContent = answer.error ?? "";
    $("downloads").hidden = Boolean(answer.error);
    $("result").innerHTML = answer.html ?? ""; // The server has escaped the user's text.
    if (answer.title) $("title").textContent = answer.title;
    $("plan").hidden = false;
  }
  setBusy(false);
  planning = false;
}

function setBusy(busy) {
  $("result").ariaBusy = busy;
  for (const button of $("downloads").children) button.disabled = busy;
}

async function download(path) {
  let notes;
  try {
    const response = await ask(path, shownLimits);
    const href = URL.createObjectURL(await response.blob());
    element("a", { href, download: response.headers.get("Content-Disposition").split('"')[1] }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    notes = JSON.parse(response.headers.get("Bidwell-Notes"));
  } catch (problem) {
    notes = [problem.error];
  }
  $("download-notes").replaceChildren(...notes.map(note => element("li", {}, note)));
}

for (const name of ["budget", "floor"]) {
  const [field, slider] = [$(name), $(`${name}-slider`)];
  field.oninput = () => {
    slider.value = field.value || 0;
    plan();
  };
  slider.oninput = () => {
    field.value = Number(slider.value) || "";
    plan();
  };
}
for (const button of $("downloads").children) button.onclick = () => download(button.dataset.path);
$("reset").onclick = () => {
  undoChoices();
  read();
};
$("worth").oninput = plan;
$("leads").onsubmit = event => {
  event.preventDefault();
  const filled = [...$("lead-values").querySelectorAll("input")].filter(field => field.value);
  choose({ lead_value: filled.length ? Object.fromEntries(filled.map(field => [field.title, field.valueAsNumber])) : null });
};
$("more-form").onsubmit = event => {
  event.preventDefault();
  const days = name => [[$(`${name}-first`).value, $(`${name}-last`).value].filter(Boolean).join("..")].filter(Boolean);
  earlier = $("earlier").files[0];
  choose({ sale: days("sale"), exclude: days("exclude"), sale_lift: $("sale-lift").valueAsNumber || null });
};
$("files").onchange = event => {
  addFiles(event.target.files);
  event.target.value = "";
};
document.ondragover = event => {
  event.preventDefault();
  document.body.classList.add("dragging");
};
document.ondragleave = () => document.body.classList.remove("dragging");
document.ondrop = event => {
  document.body.classList.remove("dragging");
  if (event.target === $("earlier")) return;
  event.preventDefault();
  if (event.dataTransfer.files.length) addFiles(event.dataTransfer.files);
};
window.onpagehide = () => forget();
