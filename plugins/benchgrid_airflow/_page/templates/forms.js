// A change is sent by this script, with a header that a form on another site cannot send.
function post(address, body) {
  return fetch(address, { method: "POST", body, headers: { "X-Requested-With": "fetch" } });
}

function send(form, submitter) {
  const address = form.elements.address?.value ?? form.getAttribute("action");
  const file = form.querySelector("[type=file]")?.files[0];
  if (!file) return post(address, new URLSearchParams(new FormData(form, submitter)));
  return post(`${address}?${new URLSearchParams({ filename: file.name })}`, file);
}

function tell(form, text, isError) {
  form.querySelector("[role=alert]")?.remove();
  const line = Object.assign(document.createElement("p"), { textContent: text, role: "alert" });
  line.className = isError ? "alarm" : "muted";
  form.append(line);
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post") return tell(form, "Running…", false);
  event.preventDefault();
  if ("sending" in form.dataset) return;
  form.dataset.edited = "";
  if (form.querySelector("[type=file]")?.files[0]?.size > Number(form.dataset.maxBytes)) {
    return tell(form, `The file is larger than ${form.dataset.limit}, the limit for an upload.`, true);
  }
  form.dataset.sending = "";
  tell(form, "Sending…", false);
  try {
    const reply = await send(form, event.submitter);
    const answer = await reply.json().catch(() => ({ detail: `The server answered ${reply.status} ${reply.statusText}.` }));
    if (reply.ok) location.assign(answer.location);
    else tell(form, answer.detail, true);
  } catch {
    tell(form, "Airflow does not answer. Reload the page to see whether it got the request.", true);
  }
  delete form.dataset.sending;
});

document.addEventListener("input", ({ target }) => {
  if (target.form) target.form.dataset.edited = "";
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.form?.requestSubmit();
});

// Airflow's frame allows no dialog, so the button itself asks.
let stopToConfirm = null;
document.addEventListener("click", async ({ target }) => {
  const address = target.dataset.stop;
  if (!address || address !== stopToConfirm) {
    stopToConfirm = address;
    labelStopButtons();
    return;
  }
  stopToConfirm = null;
  target.disabled = true;
  target.textContent = (await post(address)).ok ? "Stopping" : "Airflow refused to stop it";
});

function labelStopButtons() {
  for (const button of document.querySelectorAll("[data-stop]:enabled")) {
    const asks = button.dataset.stop === stopToConfirm;
    button.textContent = asks ? "Really stop? Finished results are kept" : "Stop";
  }
}
