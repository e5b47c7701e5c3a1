// A guest's form is an ordinary one. The server draws it again after a button such as "Add an item".

const form = document.querySelector(".editor").closest("form");
let isSent = false;

form.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-change]");
  if (!button) return;
  form.elements.change.value = button.dataset.change;
  form.action = `#${button.dataset.change.split(" ")[1].replace(/-\d+$/, "")}-field`;
  form.requestSubmit();
});

// A second tap would replace the thanks for the first with "Already answered".
form.addEventListener("submit", (event) => {
  if (isSent) return event.preventDefault();
  isSent = true;
  setTimeout(() => (isSent = false), 3000);
  if (event.submitter) form.elements.change.value = "";
});

// Only a button answers, and not the Enter key of a phone's keyboard.
form.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target.matches("input")) event.preventDefault();
});

form.querySelector("[data-invalid]")?.focus();
