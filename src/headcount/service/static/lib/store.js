// Observable values for state that outlives a component.

import { useLayoutEffect, useState } from "./preact.js";

export function createStore(value) {
  const listeners = new Set();
  return {
    get: () => value,
    set(newValue) {
      value = newValue;
      for (const listener of listeners) listener();
    },
    subscribe(listener) {
      listeners.add(listener);
      return () => listeners.delete(listener);
    },
  };
}

/** Returns the value of `store`, and renders the component again whenever it is set. */
export function useStore(store) {
  const [, setRenderKey] = useState();
  const renderedValue = store.get();
  useLayoutEffect(() => {
    if (store.get() !== renderedValue) setRenderKey({}); // set between rendering and subscribing
    return store.subscribe(() => setRenderKey({}));
  }, [store]);
  return renderedValue;
}
