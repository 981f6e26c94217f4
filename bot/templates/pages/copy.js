// Shows each "Copy" button. Without this script, one click still selects a whole command.
for (const button of document.querySelectorAll("button.copy")) {
  const text = button.previousElementSibling;
  button.hidden = false;
  button.addEventListener("click", async () => {
    getSelection().selectAllChildren(text);
    // Browsers offer the clipboard only over HTTPS or on localhost.
    const copied = await navigator.clipboard?.writeText(text.textContent).then(() => true, () => false);
    const done = copied || document.execCommand("copy");
    button.textContent = done ? "Copied" : "Selected";
    document.getElementById("said").textContent = button.textContent;
  });
  button.addEventListener("blur", () => {
    button.textContent = "Copy";
    document.getElementById("said").textContent = "";
  });
}
