// Keeps a page's CLI, Python and curl lines in step with its form.

/** Takes the lines from a newer copy of them. The chosen tab and the focus stay as they are. */
export function showSnippets(source) {
  for (const fresh of source.querySelectorAll("[data-snippet]")) {
    const shown = document.querySelector(`[data-snippet="${fresh.dataset.snippet}"]`);
    if (shown.textContent !== fresh.textContent) shown.textContent = fresh.textContent;
  }
}

// Such a form's page, asked with the form's fields, has the lines for them.
for (const form of document.querySelectorAll("form[data-has-snippets]")) {
  let timer, asking;
  const ask = async () => {
    const fields = new URLSearchParams(new FormData(form));
    fields.delete("csrfmiddlewaretoken");
    asking?.abort();
    asking = new AbortController();
    const answer = await fetch(`${location.pathname}?${fields}`, { signal: asking.signal });
    showSnippets(new DOMParser().parseFromString(await answer.text(), "text/html"));
  };
  form.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(() => ask().catch(() => {}), 200); // Offline, the old lines stay.
  });
}
