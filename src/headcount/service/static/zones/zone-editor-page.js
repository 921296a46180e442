// Edits a camera's lines, zones and masks on its blurred view.

import { Button } from "../components/controls.js";
import { confirmAction } from "../components/dialog.js";
import { Notice } from "../components/messages.js";
import { PageHeader } from "../components/page-header.js";
import { fetchBlob, getRoomPath, requestSignIn, sessionStore } from "../lib/api.js";
import { usePolling } from "../lib/hooks.js";
import { html, useEffect, useRef, useState } from "../lib/preact.js";
import { useUnsavedChangesGuard } from "../lib/router.js";
import { useStore } from "../lib/store.js";
import { findRoom, MissingRoomPage } from "../rooms/missing-room-page.js";
import { useSavedZones } from "./saved-zones.js";
import { ShapeCanvas } from "./shape-canvas.js";
import { useShapeEditor } from "./shape-editor.js";
import { ShapeList } from "./shape-list.js";
import { findShapeError, isComplete, isLine, SHAPE_KINDS } from "./shapes.js";

const VIEW_INTERVAL_SECONDS = 1;

function useCameraView(cameraPath) {
  const { canWrite } = useStore(sessionStore);
  useEffect(() => {
    if (!canWrite) requestSignIn();
  }, []);
  const loadView = async (options) => (canWrite ? createImageBitmap(await fetchBlob(`${cameraPath}/view`, options)) : null);
  const { data: image, error } = usePolling(loadView, VIEW_INTERVAL_SECONDS, [cameraPath, canWrite]);
  return { image, error, canWrite };
}

function ViewPlaceholder({ error, canWrite }) {
  let content = html`<h2>Waiting for the camera…</h2><p class="muted">${error?.message}</p>`;
  if (!canWrite) {
    content = html`<h2>Sign in to see the camera</h2><${Button} variant="primary" onClick=${() => requestSignIn()}>Enter the token<//>`;
  } else if (error?.status === 404) {
    content = html`
      <h2>Camera views are off</h2>
      <p class="muted">Drawing needs the camera's blurred view. Names and numbers can be edited without it.</p>
      <a class="button primary" href="#/setup">Turn them on in Set-up</a>`;
  }
  return html`<div class="view-placeholder" role="status">${content}</div>`;
}

function getInstruction({ drawingShape, selectedShape, shapes }) {
  if (drawingShape && isLine(drawingShape)) return "Tap both ends of the line, or drag across the doorway.";
  if (drawingShape && isComplete(drawingShape)) return "Tap more corners, or the first one to close the shape.";
  if (drawingShape) return "Tap its corners in order, or drag a rectangle.";
  if (selectedShape) return `Drag a ${SHAPE_KINDS[selectedShape.kind].vertexName} to move it, or a hollow dot to add one.`;
  return shapes.length > 0 ? "Tap a shape to change it." : "Add a line, a zone or a mask.";
}

function DrawingHint({ editor }) {
  const { drawingShape, selectedShape, selectedVertexIndex } = editor;
  let action = null;
  if (drawingShape && isComplete(drawingShape)) {
    action = html`<${Button} onClick=${editor.finishDrawing}>Finish<//>`;
  } else if (selectedVertexIndex !== null) {
    action = html`
      <${Button} disabled=${!editor.canRemoveVertex(selectedShape)} onClick=${() => editor.removeVertex(selectedShape, selectedVertexIndex)}>
        Remove ${SHAPE_KINDS[selectedShape.kind].vertexName}
      <//>`;
  }
  return html`<div class="drawing-hint"><p aria-live="polite">${getInstruction(editor)}</p>${action}</div>`;
}

function ZoneEditor({ room, position, goneSubject }) {
  const cameraPath = `${getRoomPath(room)}/cameras/${position}`;
  const editor = useShapeEditor();
  const savedZones = useSavedZones(`${cameraPath}/zones`, editor);
  const view = useCameraView(cameraPath);
  const [resultMessage, setResultMessage] = useState("");
  const canvasRef = useRef();
  useUnsavedChangesGuard(savedZones.hasUnsavedChanges);
  if (goneSubject && !savedZones.hasUnsavedChanges) return html`<${MissingRoomPage} subject=${goneSubject} />`;

  const cameraName = room.cameras[position - 1].name;
  const canSave = savedZones.isLoaded && !goneSubject;

  async function saveShapes() {
    setResultMessage("");
    for (const shape of editor.shapes) {
      const errorMessage = findShapeError(shape, editor.shapes);
      if (errorMessage) throw new Error(errorMessage);
    }
    if (editor.drawingShape) editor.finishDrawing();
    await savedZones.save();
    setResultMessage("Saved.");
  }

  async function resetShapes() {
    const message = "What was drawn here is discarded, and the zones of the site file apply again.";
    if (!(await confirmAction({ title: "Reset this camera's zones?", message, confirmLabel: "Discard drawing" }))) return;
    setResultMessage("");
    await savedZones.reset();
    setResultMessage("The site file's zones apply.");
  }

  function startDrawing(kind) {
    editor.startDrawing(kind);
    canvasRef.current.querySelector(".viewer-surface").focus();
  }

  const renderAddButton = ([kind, { label }]) => html`
    <${Button} disabled=${!savedZones.isLoaded || !view.image} isPressed=${editor.drawingShape?.kind === kind} onClick=${() => startDrawing(kind)}>
      Add ${label.toLowerCase()}
    <//>`;
  const canvas = html`
    <${ShapeCanvas} image=${view.image} label="The blurred view of camera ${cameraName}" editor=${editor} />
    <${Notice}>${view.error && `This view is not current. ${view.error.message}`}<//>`;
  return html`
    <${PageHeader} title="Zones and lines of camera ${cameraName}" parent=${{ href: `#/room/${room.number}`, label: room.name }} />
    <${Notice} severity="error">${goneSubject && `This ${goneSubject} is gone: it was removed, so your changes cannot be saved.`}<//>
    <${Notice} severity="error">${!savedZones.isLoaded && savedZones.loadError && `The zones could not be loaded. ${savedZones.loadError.message}`}<//>
    <div class="zone-editor">
      <div class="stack zone-editor-canvas" ref=${canvasRef}>
        <div class="row">
          ${Object.entries(SHAPE_KINDS).map(renderAddButton)}
          ${view.image && html`<${DrawingHint} editor=${editor} />`}
        </div>
        ${view.image ? canvas : html`<${ViewPlaceholder} ...${view} />`}
      </div>
      <${ShapeList} room=${room} editor=${editor} />
    </div>
    <div class="row action-bar">
      <${Button} variant="primary" disabled=${!canSave} onClick=${saveShapes}>Save<//>
      <${Button} disabled=${!editor.canUndo} onClick=${editor.undo}>Undo<//>
      <${Button} disabled=${!editor.canRedo} onClick=${editor.redo}>Redo<//>
      <${Button} disabled=${!canSave} onClick=${resetShapes}>Reset<//>
      <p class="muted" role="status">${savedZones.hasUnsavedChanges ? "Not saved yet." : resultMessage}</p>
    </div>`;
}

/** Keeps the editor open on the last known room, so that removing it does not discard unsaved shapes. */
export function ZoneEditorPage({ rooms, params }) {
  const [room, position] = [findRoom(rooms, params), Number(params.position)];
  const lastRoomRef = useRef();
  let goneSubject = null;
  if (room?.cameras[position - 1]) lastRoomRef.current = room;
  else goneSubject = room ? "camera" : "room";
  if (!lastRoomRef.current) return html`<${MissingRoomPage} subject=${goneSubject} />`;
  return html`<${ZoneEditor} room=${lastRoomRef.current} position=${position} goneSubject=${goneSubject} />`;
}
