// The shapes being edited, with the selection and undo.

import { useUndoableState } from "../lib/hooks.js";
import { useState } from "../lib/preact.js";
import { createShape, SHAPE_KINDS } from "./shapes.js";

export function useShapeEditor() {
  // `drawingId` is part of an undo step, so that undoing a shape's completion resumes its drawing.
  const state = useUndoableState({ shapes: [], drawingId: null });
  const [selection, setSelection] = useState({ shapeId: null, vertexIndex: null });
  const { shapes, drawingId } = state.value;
  const drawingShape = shapes.find((shape) => shape.id === drawingId);
  const selectedShape = drawingShape ?? shapes.find((shape) => shape.id === selection.shapeId);
  const isVertexSelected = selectedShape?.id === selection.shapeId && selectedShape?.vertices[selection.vertexIndex];
  const select = (shapeId = null, vertexIndex = null) => setSelection({ shapeId, vertexIndex });
  const canRemoveVertex = (shape) => shape === drawingShape || shape.vertices.length > SHAPE_KINDS[shape.kind].minVertexCount;

  function updateShape(id, changes, { mergeKey, isFinished = false } = {}) {
    const applyChanges = (current) => ({
      shapes: current.shapes.map((shape) => (shape.id === id ? { ...shape, ...changes } : shape)),
      drawingId: isFinished ? null : current.drawingId,
    });
    state.set(applyChanges, mergeKey);
  }

  return {
    shapes,
    drawingShape,
    selectedShape,
    selectedVertexIndex: isVertexSelected ? selection.vertexIndex : null,
    undo: state.undo,
    redo: state.redo,
    canUndo: state.canUndo,
    canRedo: state.canRedo,
    select,
    updateShape,
    canRemoveVertex,
    initializeShapes: (newShapes) => state.reset({ shapes: newShapes, drawingId: null }),
    replaceShapes: (newShapes) => state.set({ shapes: newShapes, drawingId: null }),
    finishDrawing: () => state.set((current) => ({ ...current, drawingId: null })),
    removeShape: (id) => state.set((current) => ({ ...current, shapes: current.shapes.filter((shape) => shape.id !== id) })),

    startDrawing(kind) {
      const keptShapes = shapes.filter((shape) => shape.vertices.length > 0);
      const shape = createShape(kind, keptShapes);
      state.set({ shapes: [...keptShapes, shape], drawingId: shape.id });
      select(shape.id);
    },

    removeVertex(shape, index) {
      if (!canRemoveVertex(shape)) return;
      updateShape(shape.id, { vertices: shape.vertices.toSpliced(index, 1) });
      select(shape.id);
    },
  };
}
