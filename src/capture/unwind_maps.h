/* The BPF maps that hold unwind tables. */
#pragma once

struct bpf_object;
struct unwind_sink;

/* Before the object is loaded. The maps stay tiny unless native frames are `wanted`. */
int unwind_maps_prepare(struct bpf_object *object, bool wanted);

/* After it is loaded. Close the sink after native_free(), and before the object. */
struct unwind_sink *unwind_maps_open(struct bpf_object *object);
void unwind_maps_close(struct unwind_sink *sink);
