// Gives PyTorch's CPU build one "xpu" device. `stand_in.py` loads it, and keeps its memory, streams
// and events. An operator runs PyTorch's CPU kernel, once all that is before it on its stream has run.

#include <ATen/EmptyTensor.h>
#include <ATen/detail/XPUHooksInterface.h>
#include <ATen/native/CPUFallback.h>
#include <ATen/ops/_reshape_alias_native.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/set_native.h>
#include <ATen/ops/view_native.h>

#include <chrono>

using at::Tensor;
using c10::Device, c10::DeviceIndex, c10::Stream;

extern "C" {
int64_t (*stand_in_call)(const char* method, int64_t first, int64_t second);  // Of `Gpu`.
double stand_in_seconds;  // Spent on work that a GPU would do.
}

namespace {

const Device GPU(c10::kXPU, 0);
const c10::DispatchKeySet KEYS(c10::DispatchKey::XPU);
thread_local int64_t current_stream = 0;
thread_local bool is_in_operator = false;

int64_t call(const char* method, int64_t first, int64_t second = 0) {
  return stand_in_call ? stand_in_call(method, first, second) : 0;  // Null once Python has ended.
}

int64_t number(const void* pointer) { return reinterpret_cast<int64_t>(pointer); }

struct Allocator : c10::Allocator {
  static void free(void* data) { call("free", number(data)); }
  c10::DataPtr allocate(size_t size) override {
    auto data = reinterpret_cast<void*>(size ? call("allocate", size, current_stream) : 0);
    return {data, data, free, GPU};
  }
  void copy_data(void*, const void*, size_t) const override { TORCH_CHECK(false, "not needed"); }
} allocator;

struct Guard : c10::impl::DeviceGuardImplInterface {
  static Stream stream(int64_t id) { return Stream(Stream::UNSAFE, GPU, id); }
  c10::DeviceType type() const override { return c10::kXPU; }
  Device exchangeDevice(Device) const override { return GPU; }
  Device getDevice() const override { return GPU; }
  void setDevice(Device) const override {}
  void uncheckedSetDevice(Device) const noexcept override {}
  DeviceIndex deviceCount() const noexcept override { return 1; }
  Stream getStream(Device) const override { return stream(current_stream); }
  Stream getNewStream(Device, int) const override { return stream(call("new_stream", 0)); }
  Stream exchangeStream(Stream next) const override {
    return stream(std::exchange(current_stream, next.id()));
  }
  void record(void** event, const Stream& on, DeviceIndex, c10::EventFlag) const override {
    *event = reinterpret_cast<void*>(call("record", on.id()));
  }
  void block(void* event, const Stream& on) const override { call("block", number(event), on.id()); }
  void synchronizeStream(const Stream& on) const override { call("synchronize", on.id()); }
  // Memory that came through DLPack is not the allocator's, and is passed over in silence.
  void recordDataPtrOnStream(const c10::DataPtr& data, const Stream& on) const override {
    if (data.get_deleter() == Allocator::free) call("record_stream", number(data.get()), on.id());
  }
};

struct XPUHooks : at::XPUHooksInterface {
  void init() const override {}
  bool hasXPU() const override { return true; }
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  bool hasPrimaryContext(DeviceIndex) const override { return true; }
  DeviceIndex deviceCount() const override { return 1; }
  int32_t getGlobalIdxFromDevice(const Device&) const override { return 7; }  // Not dpctl's number.
  Device getDeviceFromPtr(void*) const override { return GPU; }
};

// One of PyTorch's launches. The copies that the CPU's kernel needs are part of it.
struct Operator {
  const bool is_nested = std::exchange(is_in_operator, true);
  const std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
  explicit Operator(bool waits) {
    if (!is_nested) call("launch", current_stream, waits);
  }
  ~Operator() {
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    if (!(is_in_operator = is_nested)) stand_in_seconds += taken.count();
  }
};

Tensor on_host(const Tensor& x) {
  if (!x.is_xpu()) return x;
  call("touch", number(x.data_ptr()), current_stream);
  return at::from_blob(x.data_ptr(), x.sizes(), x.strides(), x.options().device(c10::kCPU));
}

Tensor& copy(Tensor& to, const Tensor& from, bool) {
  Operator launch(to.is_xpu() != from.is_xpu());
  on_host(to).copy_(on_host(from));
  return to;
}

void fallback(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const bool is_indexing = op.schema().name().find("index") != std::string::npos;
  for (const auto& argument : torch::jit::last(*stack, op.schema().arguments().size())) {
    const bool is_on_host = argument.isTensor() && argument.toTensor().defined() &&
        argument.toTensor().is_cpu() && argument.toTensor().dim();
    TORCH_CHECK(!is_on_host, op.schema().name(), " got tensors on both xpu and cpu");
  }
  Operator launch(op.hasTag(at::Tag::data_dependent_output) ||
                  (op.hasTag(at::Tag::dynamic_output_shape) && !is_indexing));
  at::native::cpu_fallback(op, stack);
}

template <class T> using Maybe = std::optional<T>;

Tensor empty(at::IntArrayRef shape, Maybe<at::ScalarType> dtype, Maybe<at::Layout>, Maybe<Device>,
             Maybe<bool>, Maybe<at::MemoryFormat> format) {
  return at::detail::empty_generic(shape, &allocator, KEYS, c10::dtype_or_default(dtype), format);
}

Tensor empty_strided(at::IntArrayRef shape, at::IntArrayRef strides, Maybe<at::ScalarType> dtype,
                     Maybe<at::Layout>, Maybe<Device>, Maybe<bool>) {
  const auto type = c10::dtype_or_default(dtype);
  return at::detail::empty_strided_generic(shape, strides, &allocator, KEYS, type);
}

// Operators resize only their outputs, so the old values need not be kept.
const Tensor& resize(const Tensor& x, at::IntArrayRef shape, Maybe<at::MemoryFormat>) {
  if (x.sizes() == shape) return x;
  x.unsafeGetTensorImpl()->set_sizes_contiguous(shape);
  if (const size_t size = x.nbytes(); size > x.storage().nbytes()) {
    x.storage().set_data_ptr_noswap(allocator.allocate(size));
    x.storage().set_nbytes(size);
  }
  return x;
}

Tensor copy_and_resize(const Tensor& from, const Tensor& to) {
  return resize(to, from.sizes(), {}).copy_(from);
}

void record_stream(Tensor& x, Stream on) { Guard().recordDataPtrOnStream(x.storage().data_ptr(), on); }

C10_REGISTER_GUARD_IMPL(XPU, Guard);
REGISTER_ALLOCATOR(c10::kXPU, &allocator)

TORCH_LIBRARY_IMPL(aten, XPU, m) {
  m.impl("empty.memory_format", empty);
  m.impl("empty_strided", empty_strided);
  m.impl("resize_", resize);
  m.impl("copy_", copy);
  m.impl("_copy_from_and_resize", copy_and_resize);
  m.impl("record_stream", record_stream);
  m.impl("as_strided", at::native::as_strided_tensorimpl);
  m.impl("view", at::native::view);
  m.impl("_reshape_alias", at::native::_reshape_alias);
  m.impl("set_.source_Storage_storage_offset", at::native::set_storage_cpu_);
}

TORCH_LIBRARY_IMPL(_, XPU, m) {
  m.fallback(torch::CppFunction::makeFromBoxedFunction<&fallback>());
}

}  // namespace

namespace at {
REGISTER_XPU_HOOKS(XPUHooks);
}
