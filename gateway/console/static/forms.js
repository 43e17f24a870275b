// Submits every form whose action is under /do/ with fetch, so that an error loses nothing that was typed.
//
// Attributes of the form, or of its submit button, say what follows a success:
//   data-go="/apps/{id}"  navigate there, with fields of the response filled in
//   data-into="id"        show the response's HTML in that element
//   data-stay             nothing; a listener for "succeeded" takes over
//   otherwise             refresh the page, and show the response's HTML in a dialog or data-done as a toast
// data-confirm asks first. data-once names the field for an idempotency id, which makes a retry harmless.
import { $, $$, on, parse, refresh, toast } from "./page.js";

async function post(url, values) {
  try {
    return await (await fetch(url, { method: "POST", body: values })).json();
  } catch {
    return { code: "unreachable", detail: "The server did not answer. Check your connection and try again." };
  }
}

function valuesOf(form) {
  const values = new URLSearchParams();
  for (const { name, type, value, checked } of form.elements) {
    if (!name) continue;
    if (type === "checkbox" && value === "true") values.append(name, checked);
    else if (type === "datetime-local") values.append(name, value && new Date(value).toISOString());
    else if (checked || (type !== "checkbox" && type !== "radio")) values.append(name, value);
  }
  if (form.dataset.once) values.set(form.dataset.once, (form.dataset.attempt ??= uuidV7()));
  return values;
}

function uuidV7() {
  const random = [...crypto.getRandomValues(new Uint8Array(9))].map((byte) => byte.toString(16).padStart(2, "0")).join("");
  const hex = `${Date.now().toString(16).padStart(12, "0")}7${random.slice(0, 3)}a${random.slice(3)}`;
  return hex.replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

// ask resolves to whether the dialog was accepted.
function ask(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true }));
}

function clearErrors(form) {
  for (const error of $$(".error", form)) error.remove();
  for (const field of $$("[aria-invalid]", form)) {
    field.removeAttribute("aria-invalid");
    field.removeAttribute("aria-errormessage");
  }
}

let errorCount = 0;
function errorOf(text) {
  return Object.assign(document.createElement("p"), { id: `error-${++errorCount}`, className: "error", role: "alert", textContent: text[0].toUpperCase() + text.slice(1) });
}

// showErrors puts each error beside the field that its JSON pointer refers to, and returns the first such field.
function showErrors(forms, { detail, errors }) {
  const fields = forms.flatMap((form) => $$("[name]:not([type=hidden], [hidden])", form));
  let first;
  for (const problem of errors ?? [{ pointer: "", detail }]) {
    const path = problem.pointer.slice(1).replaceAll("/", ".");
    const field = fields.find(({ name }) => path === name || path.startsWith(`${name}.`) || name.startsWith(`${path}.`));
    const inner = path.slice(field?.name.length ?? 0).replace(/^\.|\.?\d+$/g, "");
    const error = errorOf(inner ? `At ${inner}: ${problem.detail}` : problem.detail);
    if (field) {
      field.setAttribute("aria-invalid", "true");
      field.setAttribute("aria-errormessage", error.id);
      const group = field.closest("fieldset");
      if (group) group.append(error);
      else (field.closest(".check, .box") ?? field).after(error);
      first ??= field;
    } else if (fields.length) forms[0].append(error);
    else toast(error.textContent);
  }
  return first;
}

async function submit(form, button) {
  const then = button?.hasAttribute("formaction") ? button.dataset : form.dataset;
  if (then.confirm) {
    $("#confirm-text").textContent = then.confirm;
    $("#confirm [value=yes]").textContent = button?.textContent.trim() || button?.ariaLabel || "Go ahead";
    if (!(await ask($("#confirm")))) return;
  }
  const url = button?.getAttribute("formaction") ?? form.getAttribute("action");
  const values = valuesOf(form);
  clearErrors(form);
  let result = await post(url, values);
  if (result.code === "step_up_required") {
    if (!(await ask($("#step-up")))) return;
    result = await post(url, values);
  }
  if (result.reason === "totp_required") {
    $("[data-totp]", form).hidden = false;
    return $("[data-totp] input", form).focus();
  }
  if (result.code) return showErrors([form], result)?.focus();

  delete form.dataset.typed;
  delete form.dataset.attempt;
  form.dispatchEvent(new CustomEvent("succeeded", { bubbles: true, detail: { ...result, values } }));
  if (then.go) {
    location.assign(then.go.replace(/{(.+?)}/g, (_, path) => path.split(".").reduce((value, name) => value[name], result.response)));
    await new Promise((resolve) => addEventListener("pageshow", resolve, { once: true })); // Stay busy during navigation, to prevent a second submit.
  } else if (then.into) {
    const target = document.getElementById(then.into);
    target.replaceChildren(parse(result.html));
    target.tabIndex = -1;
    target.focus();
  } else if (!("stay" in then)) {
    form.closest("dialog")?.close();
    await refresh(["main", "sidebar", "notices"]);
    if (result.html) {
      $("#result > div").replaceChildren(parse(result.html));
      $("#result").showModal();
    } else if (then.done) toast(then.done);
  }
}

on("submit", "form[action^='/do/']", async (form, event) => {
  event.preventDefault();
  if (form.ariaBusy === "true") return;
  form.ariaBusy = "true";
  try {
    await submit(form, event.submitter);
  } finally {
    form.ariaBusy = null;
  }
});

on("input", "form", (form, { target }) => {
  form.dataset.typed = "";
  delete form.dataset.attempt; // Edited text is a new message, not a retry.
  if (!target.closest("[data-review]")) $("[data-review]", form)?.replaceChildren(); // The review is out of date.
  const preview = $("[data-preview-of]");
  if (preview && (form === preview || form.getAttribute("id") === preview.dataset.previewOf)) schedulePreview(preview);
});

let previewTimer;
function schedulePreview(form) {
  clearTimeout(previewTimer);
  const timer = (previewTimer = setTimeout(async () => {
    const forms = [form, document.getElementById(form.dataset.previewOf)];
    const values = new URLSearchParams(forms.flatMap((f) => [...valuesOf(f)]));
    const result = values.get("body") ? await post(form.getAttribute("action"), values) : {};
    if (timer !== previewTimer) return;
    forms.forEach(clearErrors);
    document.getElementById(form.dataset.into).replaceChildren(parse(result.html ?? ""));
    if (result.code) showErrors(forms, result);
  }, 300));
}

on("succeeded", "#step-up", (dialog) => dialog.close("yes"));

// Remove passwords and secrets from the page when their dialog closes.
$("#step-up")?.addEventListener("close", ({ target }) => {
  $("form", target).reset();
  clearErrors(target);
});
$("#result")?.addEventListener("close", ({ target }) => target.open || $("div", target).replaceChildren());

// Enter sends, except on a touch keyboard, where it is the only way to start a line.
on("keydown", "[data-sends]", ({ form }, event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || matchMedia("(pointer: coarse)").matches) return;
  event.preventDefault();
  form.requestSubmit();
});
