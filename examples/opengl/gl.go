//go:build egl

package main

/*
#cgo pkg-config: egl gl
#define GL_GLEXT_PROTOTYPES
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GL/gl.h>
*/
import "C"

import (
	"fmt"
	"image/color"
	"unsafe"
)

const side = 16 // of the framebuffer, in pixels

// glContext is an OpenGL context that needs no window and no GPU.
type glContext struct {
	display C.EGLDisplay
	context C.EGLContext
}

// open makes a new context current on the calling thread.
func (c *glContext) open() error {
	c.display = C.eglGetPlatformDisplay(C.EGL_PLATFORM_SURFACELESS_MESA, nil, nil)
	if C.eglInitialize(c.display, nil, nil) == C.EGL_FALSE {
		return fmt.Errorf("no surfaceless display: EGL error %#x", C.eglGetError())
	}
	C.eglBindAPI(C.EGL_OPENGL_API)
	c.context = C.eglCreateContext(c.display, 0, nil, nil)
	if c.context == nil || C.eglMakeCurrent(c.display, nil, nil, c.context) == C.EGL_FALSE {
		defer c.close() // no exit hook follows a failed init
		return fmt.Errorf("no OpenGL context: EGL error %#x", C.eglGetError())
	}

	// Without a surface there is nothing to draw on but a framebuffer object.
	var frame, pixels C.GLuint
	C.glGenRenderbuffers(1, &pixels)
	C.glBindRenderbuffer(C.GL_RENDERBUFFER, pixels)
	C.glRenderbufferStorage(C.GL_RENDERBUFFER, C.GL_RGBA8, side, side)
	C.glGenFramebuffers(1, &frame)
	C.glBindFramebuffer(C.GL_FRAMEBUFFER, frame)
	C.glFramebufferRenderbuffer(C.GL_FRAMEBUFFER, C.GL_COLOR_ATTACHMENT0, C.GL_RENDERBUFFER, pixels)
	C.glViewport(0, 0, side, side)
	return nil
}

func (c *glContext) close() {
	C.eglMakeCurrent(c.display, nil, nil, nil)
	C.eglDestroyContext(c.display, c.context)
	C.eglTerminate(c.display)
	C.eglReleaseThread()
}

// drawTriangle draws on the calling thread's context, and reads back the pixel
// in the middle. With no context, OpenGL silently does nothing.
func drawTriangle(ink color.RGBA) color.RGBA {
	C.glClear(C.GL_COLOR_BUFFER_BIT)
	C.glColor4ub(C.GLubyte(ink.R), C.GLubyte(ink.G), C.GLubyte(ink.B), C.GLubyte(ink.A))
	C.glBegin(C.GL_TRIANGLES)
	C.glVertex2f(-1, -1)
	C.glVertex2f(1, -1)
	C.glVertex2f(0, 1)
	C.glEnd()

	var pixel color.RGBA
	C.glReadPixels(side/2, side/2, 1, 1, C.GL_RGBA, C.GL_UNSIGNED_BYTE, unsafe.Pointer(&pixel)) //nolint:gocritic // it objects to the code that cgo generates
	return pixel
}
