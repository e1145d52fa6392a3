/* What the example needs of TFLite's c_api_opaque.h and stable_delegate.h.
 * A delegate of your own includes those headers. */

#include <stddef.h>
#include <stdint.h>

#define TFL_STABLE_DELEGATE_ABI_VERSION "1.0.0"

typedef int TfLiteStatus, TfLiteType, TfLiteBuiltinOperator, TfLiteAllocationType, TfLiteExternalContextType;
enum { kTfLiteOk = 0, kTfLiteError = 1 };
enum { kTfLiteFloat32 = 1 };
enum { kTfLiteArenaRw = 2, kTfLiteArenaRwPersistent = 3, kTfLiteDynamic = 4 };
enum { kTfLiteBuiltinRelu6 = 21, kTfLiteBuiltinDelegate = 51, kTfLiteBuiltinNeg = 59 };

typedef struct TfLiteFloatArray TfLiteFloatArray;
typedef struct TfLiteOpaqueContext TfLiteOpaqueContext;
typedef struct TfLiteOpaqueDelegate TfLiteOpaqueDelegate;
typedef struct TfLiteOpaqueNode TfLiteOpaqueNode;
typedef struct TfLiteOpaqueTensor TfLiteOpaqueTensor;
typedef struct TfLiteOpaqueTensorBuilder TfLiteOpaqueTensorBuilder;
typedef struct TfLiteOperator TfLiteOperator;

typedef struct {
  int size;
  int data[];
} TfLiteIntArray;

typedef struct {
  float scale;
  int32_t zero_point;
} TfLiteQuantizationParams;

typedef struct {
  int type;
  void *params;
} TfLiteQuantization;

typedef struct {
  void *data;
  TfLiteStatus (*Prepare)(TfLiteOpaqueContext *, TfLiteOpaqueDelegate *, void *data);
  void *buffer_handle_functions[3];
  int64_t flags;
} TfLiteOpaqueDelegateBuilder;

typedef struct {
  TfLiteOpaqueDelegate *delegate;
  void *delegate_data;
  TfLiteIntArray *nodes_to_replace, *input_tensors, *output_tensors;
} TfLiteOpaqueDelegateParams;

typedef struct {
  TfLiteOpaqueDelegate *(*create)(const void *tflite_settings);
  void (*destroy)(TfLiteOpaqueDelegate *);
  int (*get_delegate_errno)(TfLiteOpaqueDelegate *);
} TfLiteOpaqueDelegatePlugin;

typedef struct {
  const char *delegate_abi_version, *delegate_name, *delegate_version;
  const TfLiteOpaqueDelegatePlugin *delegate_plugin;
} TfLiteStableDelegate;

TfLiteIntArray *TfLiteIntArrayCreate(int size);
TfLiteIntArray *TfLiteIntArrayCopy(const TfLiteIntArray *);
void TfLiteIntArrayFree(TfLiteIntArray *);

TfLiteOpaqueDelegate *TfLiteOpaqueDelegateCreate(const TfLiteOpaqueDelegateBuilder *);
void TfLiteOpaqueDelegateDelete(TfLiteOpaqueDelegate *);
void *TfLiteOpaqueDelegateGetData(const TfLiteOpaqueDelegate *);

TfLiteOperator *TfLiteOperatorCreate(TfLiteBuiltinOperator, const char *name, int version, void *user_data);
TfLiteBuiltinOperator TfLiteOperatorGetBuiltInCode(const TfLiteOperator *);
void TfLiteOperatorSetInit(TfLiteOperator *, void *(*)(TfLiteOpaqueContext *, const char *, size_t));
void TfLiteOperatorSetFree(TfLiteOperator *, void (*)(TfLiteOpaqueContext *, void *));
void TfLiteOperatorSetPrepare(TfLiteOperator *, TfLiteStatus (*)(TfLiteOpaqueContext *, TfLiteOpaqueNode *));
void TfLiteOperatorSetInvoke(TfLiteOperator *, TfLiteStatus (*)(TfLiteOpaqueContext *, TfLiteOpaqueNode *));

TfLiteStatus TfLiteOpaqueContextGetExecutionPlan(TfLiteOpaqueContext *, TfLiteIntArray **);
TfLiteStatus TfLiteOpaqueContextGetNodeAndRegistration(TfLiteOpaqueContext *, int index, TfLiteOpaqueNode **,
                                                       TfLiteOperator **);
TfLiteStatus TfLiteOpaqueContextReplaceNodeSubsetsWithDelegateKernels(TfLiteOpaqueContext *, TfLiteOperator *,
                                                                      const TfLiteIntArray *nodes,
                                                                      TfLiteOpaqueDelegate *);
TfLiteStatus TfLiteOpaqueContextResizeTensor(TfLiteOpaqueContext *, TfLiteOpaqueTensor *, TfLiteIntArray *);
void TfLiteOpaqueContextReportError(TfLiteOpaqueContext *, const char *format, ...);

const TfLiteOpaqueTensor *TfLiteOpaqueNodeGetInput(const TfLiteOpaqueContext *, const TfLiteOpaqueNode *, int);
TfLiteOpaqueTensor *TfLiteOpaqueNodeGetOutput(TfLiteOpaqueContext *, const TfLiteOpaqueNode *, int);
void *TfLiteOpaqueNodeGetUserData(const TfLiteOpaqueNode *);

TfLiteType TfLiteOpaqueTensorType(const TfLiteOpaqueTensor *);
int32_t TfLiteOpaqueTensorNumDims(const TfLiteOpaqueTensor *);
int32_t TfLiteOpaqueTensorDim(const TfLiteOpaqueTensor *, int32_t axis);
size_t TfLiteOpaqueTensorByteSize(const TfLiteOpaqueTensor *);
void *TfLiteOpaqueTensorData(const TfLiteOpaqueTensor *);
