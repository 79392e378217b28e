/* Prints one build's column of src/python/layouts.inc. layouts.py compiles and runs it. */
#include <pyconfig.h>

#include <pthread.h>
#include <stddef.h>

/* Stands in for a libc with a larger mutex, to show which offsets depend on its size. */
#ifdef WIDE_MUTEX
typedef struct {
	pthread_mutex_t mutex;
	long extra;
} wide_mutex;
#define pthread_mutex_t wide_mutex
#endif

#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>

#define MINOR PY_MINOR_VERSION

#include <internal/pycore_pystate.h>
#if MINOR >= 9
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#endif
#if MINOR >= 11
#include <internal/pycore_dict.h>
#include <internal/pycore_frame.h>
#include <internal/pycore_object.h>
#endif
#if MINOR >= 14
#include <internal/pycore_interpframe_structs.h>
#endif

#define VALUE(field, value) printf("%s %ld\n", #field, (long)(value))
#define OFFSET(field, type, member) VALUE(field, offsetof(type, member))
#define GIL(member) offsetof(struct _gil_runtime_state, member)
#define POSITION(field, entry) printf("%s AT(%zu)\n", #field, offsetof(_Py_DebugOffsets, entry))

#if MINOR >= 13
#define PUBLISHED(field, type, member, entry) POSITION(field, entry)
#else
#define PUBLISHED(field, type, member, entry) OFFSET(field, type, member)
#endif

static void print_runtime(void)
{
	OFFSET(runtime_initialized, _PyRuntimeState, initialized);
	PUBLISHED(runtime_interpreters, _PyRuntimeState, interpreters.head,
		  runtime_state.interpreters_head);
#if MINOR <= 11
	OFFSET(runtime_gil, _PyRuntimeState, ceval.gil);
	OFFSET(runtime_tstate_key, _PyRuntimeState, gilstate.autoTSSkey);
#elif MINOR <= 14
	OFFSET(runtime_tstate_key, _PyRuntimeState, autoTSSkey);
#endif
#if MINOR == 8
	OFFSET(runtime_collecting, _PyRuntimeState, gc.collecting);
#endif
	VALUE(event.gil_head, GIL(interval));
	VALUE(event.gil_cond, GIL(cond) - GIL(interval));
	VALUE(event.gil_switch_cond, GIL(switch_cond) - GIL(interval));
	VALUE(event.gil_size, sizeof(struct _gil_runtime_state) - GIL(interval));
	_Static_assert(GIL(last_holder) - GIL(interval) == 8 && GIL(locked) - GIL(interval) == 16 &&
			       GIL(switch_number) - GIL(interval) == 24,
		       "struct gil_head no longer matches");
	_Static_assert(offsetof(_PyRuntimeState, interpreters.main) ==
			       offsetof(_PyRuntimeState, interpreters.head) + 8,
		       "the main interpreter no longer follows the head of the list");
}

static void print_interpreter(void)
{
	PUBLISHED(interp_next, PyInterpreterState, next, interpreter_state.next);
#if MINOR <= 10
	OFFSET(interp_threads, PyInterpreterState, tstate_head);
#else
	PUBLISHED(interp_threads, PyInterpreterState, threads.head, interpreter_state.threads_head);
#endif
#if MINOR <= 11
	OFFSET(interp_modules, PyInterpreterState, modules);
#else
	PUBLISHED(interp_modules, PyInterpreterState, imports.modules,
		  interpreter_state.imports_modules);
	PUBLISHED(interp_gil, PyInterpreterState, ceval.gil, interpreter_state.ceval_gil);
#endif
#if MINOR >= 9
	PUBLISHED(interp_gc, PyInterpreterState, gc, interpreter_state.gc);
	PUBLISHED(gc_collecting, struct _gc_runtime_state, collecting, gc.collecting);
#endif
#ifdef Py_GIL_DISABLED
	VALUE(stop_the_world_to_qsbr,
	      offsetof(PyInterpreterState, qsbr) - offsetof(PyInterpreterState, stoptheworld));
	OFFSET(qsbr_array, struct _qsbr_shared, array);
	_Static_assert(
		offsetof(struct _qsbr_shared, size) - offsetof(struct _qsbr_shared, array) - 8 <= 8,
		"the size is no longer one of the two words after the array");
	VALUE(qsbr_entry_size, sizeof(struct _qsbr_pad));
	OFFSET(qsbr_entry_shared, struct _qsbr_thread_state, shared);
#endif
}

static void print_thread_state(void)
{
	PUBLISHED(tstate_next, PyThreadState, next, thread_state.next);
	PUBLISHED(event.tstate_interp, PyThreadState, interp, thread_state.interp);
	PUBLISHED(event.tstate_thread_id, PyThreadState, thread_id, thread_state.thread_id);
	OFFSET(event.tstate_context_ver, PyThreadState, context_ver);
#ifdef Py_GIL_DISABLED
	OFFSET(event.tstate_state, PyThreadState, state);
#endif
#if MINOR <= 10
	OFFSET(event.tstate_frame, PyThreadState, frame);
#elif MINOR <= 12
	OFFSET(event.tstate_frame, PyThreadState, cframe);
	OFFSET(event.cframe_frame, _PyCFrame, current_frame);
#else
	POSITION(event.tstate_frame, thread_state.current_frame);
#endif
}

static void print_frame(void)
{
#if MINOR <= 10
	OFFSET(event.frame_previous, PyFrameObject, f_back);
	OFFSET(event.frame_code, PyFrameObject, f_code);
	OFFSET(event.frame_position, PyFrameObject, f_lasti);
	OFFSET(event.frame_globals, PyFrameObject, f_globals);
#else
	PUBLISHED(event.frame_previous, _PyInterpreterFrame, previous, interpreter_frame.previous);
	PUBLISHED(event.frame_code, _PyInterpreterFrame, f_code, interpreter_frame.executable);
	PUBLISHED(event.frame_position, _PyInterpreterFrame, prev_instr,
		  interpreter_frame.instr_ptr);
	OFFSET(event.frame_globals, _PyInterpreterFrame, f_globals);
	PUBLISHED(event.frame_owner, _PyInterpreterFrame, owner, interpreter_frame.owner);
#endif
#if MINOR == 11
	OFFSET(event.frame_is_entry, _PyInterpreterFrame, is_entry);
#endif
#if MINOR >= 14 && defined(Py_GIL_DISABLED)
	POSITION(event.frame_tlbc_index, interpreter_frame.tlbc_index);
	POSITION(event.code_tlbc, code_object.co_tlbc);
#endif
}

static void print_code(void)
{
	OFFSET(event.code_flags, PyCodeObject, co_flags);
	PUBLISHED(event.code_filename, PyCodeObject, co_filename, code_object.filename);
	PUBLISHED(event.code_first_line, PyCodeObject, co_firstlineno, code_object.firstlineno);
#if MINOR <= 9
	OFFSET(event.code_line_table, PyCodeObject, co_lnotab);
#else
	PUBLISHED(event.code_line_table, PyCodeObject, co_linetable, code_object.linetable);
#endif
#if MINOR <= 10
	OFFSET(event.code_name, PyCodeObject, co_name);
#else
	PUBLISHED(event.code_name, PyCodeObject, co_qualname, code_object.qualname);
	PUBLISHED(event.code_bytecode, PyCodeObject, co_code_adaptive,
		  code_object.co_code_adaptive);
	OFFSET(event.code_first_traceable, PyCodeObject, _co_firsttraceable);
#endif
#if MINOR >= 12
	OFFSET(event.code_version, PyCodeObject, co_version);
#endif
}

static void print_strings(void)
{
	PyASCIIObject string = {.state = {.kind = 1, .compact = 1, .ascii = 1}};
	unsigned int state;

	memcpy(&state, &string.state, sizeof(state));
	if (state >> __builtin_ctz(state) != 0x19)
		abort(); /* `compact` and `ascii` no longer follow the three bits of `kind` */
	VALUE(event.string_kind_shift, __builtin_ctz(state));
	PUBLISHED(event.string_length, PyASCIIObject, length, unicode_object.length);
	PUBLISHED(event.string_state, PyASCIIObject, state, unicode_object.state);
	VALUE(event.string_ascii_data, sizeof(PyASCIIObject));
	VALUE(event.string_compact_data, sizeof(PyCompactUnicodeObject));
	PUBLISHED(event.bytes_size, PyVarObject, ob_size, bytes_object.ob_size);
	PUBLISHED(event.bytes_data, PyBytesObject, ob_sval, bytes_object.ob_sval);
}

static void print_objects(void)
{
	PUBLISHED(object_type, PyObject, ob_type, pyobject.ob_type);
	PUBLISHED(type_name, PyTypeObject, tp_name, type_object.tp_name);
	PUBLISHED(type_flags, PyTypeObject, tp_flags, type_object.tp_flags);
	OFFSET(type_basic_size, PyTypeObject, tp_basicsize);
	OFFSET(type_dict_offset, PyTypeObject, tp_dictoffset);
#if MINOR >= 15
	POSITION(type_shared_keys, heap_type_object.ht_cached_keys);
#else
	OFFSET(type_shared_keys, PyHeapTypeObject, ht_cached_keys);
#endif
#if MINOR >= 13
	VALUE(managed_dict_before, -MANAGED_DICT_OFFSET);
#elif MINOR == 12
	VALUE(managed_dict_before, 24); /* _PyObject_DictOrValuesPointer */
#elif MINOR == 11
	VALUE(managed_dict_before, 24);	  /* _PyObject_ManagedDictPointer */
	VALUE(managed_values_before, 32); /* _PyObject_ValuesPointer */
#endif
}

static void print_dicts(void)
{
	PUBLISHED(dict_keys, PyDictObject, ma_keys, dict_object.ma_keys);
	PUBLISHED(dict_values, PyDictObject, ma_values, dict_object.ma_values);
#if MINOR <= 10
	/* From Objects/dict-common.h, which is not installed. */
	VALUE(keys_size, 8);
	VALUE(keys_entry_count, 32);
	VALUE(keys_indices, 40);
	VALUE(values_items, 0);
#else
	OFFSET(keys_log2_index_bytes, PyDictKeysObject, dk_log2_index_bytes);
	OFFSET(keys_kind, PyDictKeysObject, dk_kind);
	OFFSET(keys_entry_count, PyDictKeysObject, dk_nentries);
	OFFSET(keys_indices, PyDictKeysObject, dk_indices);
	OFFSET(values_items, PyDictValues, values);
#endif
#if MINOR >= 13
	OFFSET(values_capacity, PyDictValues, capacity);
	OFFSET(values_valid, PyDictValues, valid);
#endif
}

/* What it takes to find the `with` blocks that a frame is in. */
static void print_with_blocks(void)
{
#if MINOR <= 10
	OFFSET(frame_locals, PyFrameObject, f_localsplus);
	OFFSET(frame_value_stack, PyFrameObject, f_valuestack);
	OFFSET(frame_block_count, PyFrameObject, f_iblock);
	OFFSET(frame_blocks, PyFrameObject, f_blockstack);
	OFFSET(generator_frame, PyGenObject, gi_frame);
	_Static_assert(sizeof(PyTryBlock) == 12 && offsetof(PyTryBlock, b_level) == 8,
		       "struct try_block no longer matches");
#else
	OFFSET(frame_locals, _PyInterpreterFrame, localsplus);
	OFFSET(code_local_count, PyCodeObject, co_nlocalsplus);
	OFFSET(code_exception_table, PyCodeObject, co_exceptiontable);
	OFFSET(generator_frame, PyGenObject, gi_iframe);
#endif
	OFFSET(code_stack_size, PyCodeObject, co_stacksize);
	OFFSET(code_names, PyCodeObject, co_names);
	OFFSET(tuple_items, PyTupleObject, ob_item);
	OFFSET(function_name, PyFunctionObject, func_name);
	OFFSET(descriptor_definition, PyMethodDescrObject, d_method);
	VALUE(object_size, sizeof(PyObject));
	_Static_assert(offsetof(PyCFunctionObject, m_ml) == sizeof(PyObject) &&
			       offsetof(PyCFunctionObject, m_self) == sizeof(PyObject) + 8 &&
			       offsetof(PyMethodObject, im_func) == sizeof(PyObject) &&
			       offsetof(PyMethodObject, im_self) == sizeof(PyObject) + 8,
		       "a bound method no longer starts with its function and its object");
}

int main(void)
{
	print_runtime();
	print_interpreter();
	print_thread_state();
	print_frame();
	print_code();
	print_strings();
	print_objects();
	print_dicts();
	print_with_blocks();
	return 0;
}
