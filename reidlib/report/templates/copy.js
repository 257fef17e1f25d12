// Each Copy button copies the command before it. Where the browser refuses, the command is left selected.

const { document, getSelection } = globalThis;

for (const button of document.querySelectorAll(".situations button")) {
  button.onclick = async () => {
    const command = button.previousElementSibling;
    getSelection().selectAllChildren(command);
    await navigator.clipboard.writeText(command.textContent);
    button.textContent = "Copied";
  };
}
