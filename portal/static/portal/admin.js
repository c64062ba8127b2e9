// Select2, which Django's autocomplete uses, leaves its parts unnamed for screen readers.

function name(select) {
  const box = select.nextElementSibling;
  const label = select.labels[0].textContent;
  for (const part of box.querySelectorAll("[role=combobox], [role=textbox], input")) {
    part.removeAttribute("aria-labelledby");
    part.setAttribute("aria-label", label);
  }
  // Its button for removing every member at once is also easily hit by mistake.
  if (select.multiple) box.querySelector(".select2-selection__clear")?.remove();
}

// Through jQuery's own queue, so that it runs after Django has set them up.
window.django?.jQuery?.(() => {
  for (const select of document.querySelectorAll("select.admin-autocomplete")) {
    name(select);
    const changes = { childList: true, subtree: true };
    new MutationObserver(() => name(select)).observe(select.nextElementSibling, changes);
  }
});
