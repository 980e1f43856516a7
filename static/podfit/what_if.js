// Keeps the snapshot in the address bar, so that the address can be sent as it stands.
"use strict";

const rehearsal = document.querySelector("[data-address]");
if (rehearsal) history.replaceState(null, "", rehearsal.dataset.address + location.hash);

// Loading the address again would show the old snapshot. The form asks for the present, with what has been typed.
document.addEventListener(
  "click",
  (event) => {
    if (event.target.id !== "refresh") return;
    event.stopPropagation();
    document.getElementById("plan").requestSubmit();
  },
  { capture: true },
);
