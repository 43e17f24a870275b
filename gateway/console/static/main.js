// The console's entry point. Pages render without JavaScript; it submits their forms and keeps them current.
import "./forms.js";
import "./chat.js";
import { $, enhance, on, poll, toast } from "./page.js";

enhance(document);
poll();

on("click", "#menu", (button) => (button.ariaExpanded = button.ariaExpanded !== "true"));
on("click", "[data-close]", (button) => button.closest("dialog").close());

on("change", "#theme", ({ value }) => {
  document.cookie = `bothy_theme=${value}; Path=/; Max-Age=31536000; SameSite=Lax`;
  document.documentElement.dataset.theme = value;
});

// A button copies the link that it names, or else the text beside it.
on("click", "[data-copy]", async (button) => {
  const beside = button.dataset.copy ? null : $("pre", button.parentElement);
  try {
    await navigator.clipboard.writeText(beside?.textContent ?? new URL(button.dataset.copy, location).href);
    if (!beside) return toast("Link copied");
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 2000);
  } catch {
    // Browsers offer the clipboard only over TLS and on localhost.
    if (beside) getSelection().selectAllChildren(beside);
    else location.assign(button.dataset.copy);
  }
});
