// Lists what Iceberg's API knows and Frazil's own does not: empty namespaces, plain tables and views.

import { get } from "./api.js";
import { nameOf, namespacePath } from "./names.js";

/**
 * Walks the namespaces one at a time, so that it leaves connections free, and reports each as it is read.
 * @param {(namespace: string, tables: string[], views: string[]) => void} found
 * @param {string[]} [parent]
 */
export async function walkCatalog(signal, found, parent = []) {
  const { namespaces } = await get("/v1/namespaces", { signal, query: { parent: parent.join("\x1f") } });
  for (const levels of namespaces) {
    const list = async (kind) => {
      const { identifiers } = await get(`${namespacePath(levels)}/${kind}`, { signal });
      return identifiers.map(({ name }) => nameOf([...levels, name]));
    };
    try {
      found(nameOf(levels), ...(await Promise.all([list("tables"), list("views")])));
      await walkCatalog(signal, found, levels);
    } catch (error) {
      if (error.code !== 404) throw error; // it was dropped meanwhile
    }
  }
}
