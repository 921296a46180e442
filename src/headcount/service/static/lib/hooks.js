// Hooks for polling, element sizes, window events and undo.

import { useEffect, useLayoutEffect, useRef, useState } from "./preact.js";

/** Returns a ref to the latest `value`, for callbacks that outlive a render. */
export function useLatest(value) {
  const ref = useRef();
  ref.current = value;
  return ref;
}

/**
 * Calls `load({signal, isBackground})` now, and `intervalSeconds` after each completion while the
 * tab is visible. The argument can be passed on to `fetchJson`.
 *
 * Returns `{data, error, isStale, reload}`. `data` is the last successful result; `isStale` says
 * that it belongs to earlier `dependencies`.
 */
export function usePolling(load, intervalSeconds, dependencies) {
  const [result, setResult] = useState({ dependencies: null });
  const [reloadCount, setReloadCount] = useState(0);
  useEffect(() => {
    const controller = new AbortController();
    const { signal } = controller;
    let timer;
    async function poll() {
      try {
        const data = await load({ signal, isBackground: true });
        if (!signal.aborted) setResult({ data, dependencies });
      } catch (error) {
        if (!signal.aborted) setResult((previous) => ({ ...previous, error }));
      }
      // Animation frames do not run in a hidden tab.
      const pollWhenVisible = () => requestAnimationFrame(() => signal.aborted || poll());
      if (!signal.aborted) timer = setTimeout(pollWhenVisible, 1000 * intervalSeconds);
    }
    poll();
    return () => {
      controller.abort();
      clearTimeout(timer);
    };
  }, [...dependencies, reloadCount]);
  const isStale = dependencies.some((value, index) => value !== result.dependencies?.[index]);
  return { data: result.data, error: result.error, isStale, reload: () => setReloadCount((count) => count + 1) };
}

/** Returns a ref for an element that is always rendered, and its `{width, height}` in CSS pixels. */
export function useElementSize() {
  const ref = useRef();
  const [size, setSize] = useState({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const element = ref.current;
    const measure = () => setSize({ width: element.clientWidth, height: element.clientHeight });
    const observer = new ResizeObserver(measure);
    measure();
    observer.observe(element);
    return () => observer.disconnect();
  }, []);
  return [ref, size];
}

export function useWindowEvent(type, handler) {
  const handlerRef = useLatest(handler);
  useLayoutEffect(() => {
    const listener = (event) => handlerRef.current(event);
    addEventListener(type, listener);
    return () => removeEventListener(type, listener);
  }, [type]);
}

const MAX_UNDO_STEP_COUNT = 200;

/**
 * Holds an immutable value with undo and redo, which Ctrl+Z and Ctrl+Shift+Z also trigger.
 *
 * `set(valueOrUpdater, mergeKey)` adds an undo step. Consecutive calls with the same `mergeKey`,
 * such as the moves of one drag, share a step. `reset(value)` clears the steps.
 */
export function useUndoableState(initialValue) {
  const [state, setState] = useState({ past: [], value: initialValue, future: [] });
  const set = (update, mergeKey) =>
    setState(({ past, value, mergeKey: previousKey }) => ({
      past: mergeKey && mergeKey === previousKey ? past : [...past, value].slice(-MAX_UNDO_STEP_COUNT),
      value: typeof update === "function" ? update(value) : update,
      future: [],
      mergeKey,
    }));
  const undo = () =>
    setState(({ past, value, future }) =>
      past.length ? { past: past.slice(0, -1), value: past.at(-1), future: [value, ...future] } : { past, value, future },
    );
  const redo = () =>
    setState(({ past, value, future }) =>
      future.length ? { past: [...past, value], value: future[0], future: future.slice(1) } : { past, value, future },
    );
  useWindowEvent("keydown", (event) => {
    const isShortcut = (event.ctrlKey || event.metaKey) && event.key.toLowerCase() === "z";
    if (!isShortcut || event.target.closest("input, textarea, dialog")) return;
    event.preventDefault();
    (event.shiftKey ? redo : undo)();
  });
  const reset = (value) => setState({ past: [], value, future: [] });
  return { value: state.value, set, reset, undo, redo, canUndo: state.past.length > 0, canRedo: state.future.length > 0 };
}
