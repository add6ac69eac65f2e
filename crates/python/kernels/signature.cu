// Follows a user's source, and describes the parameters of the kernel at `woodlot_place` among
// those that WOODLOT_EACH_KERNEL lists.
//
// One thread writes their number, then three words for each: whether it is a pointer, and the kind
// and size of it or of what it points at. The kinds are NumPy's. Every name here has a prefix,
// since the user's macros are still in force.

// Anything but a number has no size here, since a pointer's target may be void or incomplete.
template <class woodlot_T>
struct woodlot_Type {
  static constexpr unsigned woodlot_kind = 'V', woodlot_size = 0;
};

template <class woodlot_T>
struct woodlot_Type<const woodlot_T> : woodlot_Type<woodlot_T> {};

#define WOODLOT_NUMBER(TYPE, KIND)                                              \
  template <>                                                                   \
  struct woodlot_Type<TYPE> {                                                   \
    static constexpr unsigned woodlot_kind = KIND, woodlot_size = sizeof(TYPE); \
  };
#define WOODLOT_INTEGER(TYPE) WOODLOT_NUMBER(signed TYPE, 'i') WOODLOT_NUMBER(unsigned TYPE, 'u')

WOODLOT_NUMBER(bool, 'b')
WOODLOT_NUMBER(char, 'i')
WOODLOT_NUMBER(float, 'f')
WOODLOT_NUMBER(double, 'f')
WOODLOT_INTEGER(char)
WOODLOT_INTEGER(short)
WOODLOT_INTEGER(int)
WOODLOT_INTEGER(long)
WOODLOT_INTEGER(long long)

template <class woodlot_T>
struct woodlot_Parameter : woodlot_Type<woodlot_T> {
  static constexpr unsigned woodlot_pointer = 0, woodlot_size = sizeof(woodlot_T);
};

template <class woodlot_T>
struct woodlot_Parameter<woodlot_T*> : woodlot_Type<woodlot_T> {
  static constexpr unsigned woodlot_pointer = 1;
};

// A kernel that does not exist has a count of all ones.
template <class woodlot_Function>
struct woodlot_Signature {
  static __device__ void woodlot_write(unsigned* woodlot_out) { *woodlot_out = ~0u; }
};

template <class... woodlot_T>
struct woodlot_Signature<void (*)(woodlot_T...)> {
  static __device__ void woodlot_write(unsigned* woodlot_out) {
    *woodlot_out++ = sizeof...(woodlot_T);
    ((*woodlot_out++ = woodlot_Parameter<woodlot_T>::woodlot_pointer,
      *woodlot_out++ = woodlot_Parameter<woodlot_T>::woodlot_kind,
      *woodlot_out++ = woodlot_Parameter<woodlot_T>::woodlot_size),
     ...);
  }
};

// A listed kernel may not exist, as under `#if 0`. So each name is also declared as a struct, which
// a function of that name hides.
#define WOODLOT_STAND_IN(NAME) struct NAME;
WOODLOT_EACH_KERNEL(WOODLOT_STAND_IN)

template <auto woodlot_kernel>
__device__ woodlot_Signature<decltype(woodlot_kernel)> woodlot_find();

template <class woodlot_StandIn>
__device__ woodlot_Signature<void> woodlot_find();

#define WOODLOT_WRITE(NAME) \
  if (woodlot_place-- == 0) decltype(woodlot_find<NAME>())::woodlot_write(woodlot_out);

extern "C" __global__ void woodlot_signature(unsigned* woodlot_out, unsigned woodlot_place) {
  WOODLOT_EACH_KERNEL(WOODLOT_WRITE)
}
