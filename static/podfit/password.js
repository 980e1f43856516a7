// A password change replaces the session. A second click would drop the answer that carries the new one.
"use strict";

const RETRY_AFTER_MILLISECONDS = 10_000;

document.querySelector("main form").addEventListener("submit", ({ target }) => {
  const button = target.querySelector("button");
  button.disabled = true;
  setTimeout(() => (button.disabled = false), RETRY_AFTER_MILLISECONDS);
});
