"""The names that AIR uses for types, operators and their attributes."""

from enum import IntEnum, StrEnum
from functools import cached_property

import numpy as np


class DType(StrEnum):
    BOOL = "bool"
    INT8 = "int8"
    UINT8 = "uint8"
    INT16 = "int16"
    INT32 = "int32"
    UINT32 = "uint32"
    INT64 = "int64"
    UINT64 = "uint64"
    FLOAT16 = "float16"
    FLOAT32 = "float32"
    COMPLEX64 = "complex64"
    LIST = "list"  # Of tensors. None is left once a model has loaded.
    RESOURCE = "resource"  # The handle of a variable.
    OTHER = "other"  # Strings, float64 and the like, which no operator takes.

    @cached_property
    def numpy(self) -> np.dtype:
        return np.dtype(
            "int32" if self in (DType.LIST, DType.RESOURCE, DType.OTHER) else self.value
        )

    @cached_property
    def size(self) -> int:
        return self.numpy.itemsize

    @property
    def ctype(self) -> str:
        stored = {"bool": "uint8", "float16": "uint16"}.get(self, self.numpy.name)
        return "float" if self in (DType.FLOAT32, DType.COMPLEX64) else f"{stored}_t"

    @cached_property
    def limits(self) -> tuple[int, int]:
        info = np.iinfo(self.numpy)
        return int(info.min), int(info.max)


class Activation(IntEnum):
    """Numbered as in the .tflite schema."""

    NONE = 0
    RELU = 1
    RELU_N1_TO_1 = 2
    RELU6 = 3
    TANH = 4


class Padding(IntEnum):
    """Numbered as in the .tflite schema."""

    SAME = 0
    VALID = 1


class OpType(StrEnum):
    """Named as in the .tflite schema. A custom operator's type is its own name, as a string."""

    ABS = "ABS"
    ADD = "ADD"
    ADD_N = "ADD_N"
    ARG_MAX = "ARG_MAX"
    ARG_MIN = "ARG_MIN"
    ASSIGN_VARIABLE = "ASSIGN_VARIABLE"
    AVERAGE_POOL_2D = "AVERAGE_POOL_2D"
    BATCH_MATMUL = "BATCH_MATMUL"
    BATCH_TO_SPACE_ND = "BATCH_TO_SPACE_ND"
    BIDIRECTIONAL_SEQUENCE_LSTM = "BIDIRECTIONAL_SEQUENCE_LSTM"
    BROADCAST_ARGS = "BROADCAST_ARGS"
    BROADCAST_TO = "BROADCAST_TO"
    CALL_ONCE = "CALL_ONCE"
    CAST = "CAST"
    CEIL = "CEIL"
    COMPLEX_ABS = "COMPLEX_ABS"
    CONCATENATION = "CONCATENATION"
    CONV_2D = "CONV_2D"
    CONV_3D = "CONV_3D"
    COS = "COS"
    CUMSUM = "CUMSUM"
    DENSIFY = "DENSIFY"
    DEPTH_TO_SPACE = "DEPTH_TO_SPACE"
    DEPTHWISE_CONV_2D = "DEPTHWISE_CONV_2D"
    DEQUANTIZE = "DEQUANTIZE"
    DIV = "DIV"
    DYNAMIC_UPDATE_SLICE = "DYNAMIC_UPDATE_SLICE"
    ELU = "ELU"
    EMBEDDING_LOOKUP = "EMBEDDING_LOOKUP"
    EQUAL = "EQUAL"
    EXP = "EXP"
    EXPAND_DIMS = "EXPAND_DIMS"
    FILL = "FILL"
    FLOOR = "FLOOR"
    FLOOR_DIV = "FLOOR_DIV"
    FLOOR_MOD = "FLOOR_MOD"
    FULLY_CONNECTED = "FULLY_CONNECTED"
    GATHER = "GATHER"
    GATHER_ND = "GATHER_ND"
    GELU = "GELU"
    GREATER = "GREATER"
    GREATER_EQUAL = "GREATER_EQUAL"
    HARD_SWISH = "HARD_SWISH"
    IF = "IF"
    IMAG = "IMAG"
    L2_NORMALIZATION = "L2_NORMALIZATION"
    L2_POOL_2D = "L2_POOL_2D"
    LEAKY_RELU = "LEAKY_RELU"
    LESS = "LESS"
    LESS_EQUAL = "LESS_EQUAL"
    LOG = "LOG"
    LOG_SOFTMAX = "LOG_SOFTMAX"
    LOGICAL_AND = "LOGICAL_AND"
    LOGICAL_NOT = "LOGICAL_NOT"
    LOGICAL_OR = "LOGICAL_OR"
    LOGISTIC = "LOGISTIC"
    MAX_POOL_2D = "MAX_POOL_2D"
    MAXIMUM = "MAXIMUM"
    MEAN = "MEAN"
    MINIMUM = "MINIMUM"
    MIRROR_PAD = "MIRROR_PAD"
    MUL = "MUL"
    NEG = "NEG"
    NOT_EQUAL = "NOT_EQUAL"
    ONE_HOT = "ONE_HOT"
    PACK = "PACK"
    PAD = "PAD"
    PADV2 = "PADV2"
    POW = "POW"
    PRELU = "PRELU"
    QUANTIZE = "QUANTIZE"
    RANGE = "RANGE"
    RANK = "RANK"
    READ_VARIABLE = "READ_VARIABLE"
    REAL = "REAL"
    REDUCE_ALL = "REDUCE_ALL"
    REDUCE_ANY = "REDUCE_ANY"
    REDUCE_MAX = "REDUCE_MAX"
    REDUCE_MIN = "REDUCE_MIN"
    REDUCE_PROD = "REDUCE_PROD"
    RELU = "RELU"
    RELU_0_TO_1 = "RELU_0_TO_1"
    RELU_N1_TO_1 = "RELU_N1_TO_1"
    RELU6 = "RELU6"
    RESHAPE = "RESHAPE"
    RESIZE_BILINEAR = "RESIZE_BILINEAR"
    RESIZE_NEAREST_NEIGHBOR = "RESIZE_NEAREST_NEIGHBOR"
    REVERSE_SEQUENCE = "REVERSE_SEQUENCE"
    REVERSE_V2 = "REVERSE_V2"
    RFFT2D = "RFFT2D"
    ROUND = "ROUND"
    RSQRT = "RSQRT"
    SCATTER_ND = "SCATTER_ND"
    SELECT = "SELECT"
    SELECT_V2 = "SELECT_V2"
    SHAPE = "SHAPE"
    SIGN = "SIGN"
    SIN = "SIN"
    SLICE = "SLICE"
    SOFTMAX = "SOFTMAX"
    SPACE_TO_BATCH_ND = "SPACE_TO_BATCH_ND"
    SPACE_TO_DEPTH = "SPACE_TO_DEPTH"
    SPLIT = "SPLIT"
    SPLIT_V = "SPLIT_V"
    SQRT = "SQRT"
    SQUARE = "SQUARE"
    SQUARED_DIFFERENCE = "SQUARED_DIFFERENCE"
    SQUEEZE = "SQUEEZE"
    STRIDED_SLICE = "STRIDED_SLICE"
    SUB = "SUB"
    SUM = "SUM"
    SVDF = "SVDF"
    TANH = "TANH"
    TILE = "TILE"
    TOPK_V2 = "TOPK_V2"
    TRANSPOSE = "TRANSPOSE"
    TRANSPOSE_CONV = "TRANSPOSE_CONV"
    UNIDIRECTIONAL_SEQUENCE_LSTM = "UNIDIRECTIONAL_SEQUENCE_LSTM"
    UNIDIRECTIONAL_SEQUENCE_RNN = "UNIDIRECTIONAL_SEQUENCE_RNN"
    UNPACK = "UNPACK"
    VAR_HANDLE = "VAR_HANDLE"
    WHILE = "WHILE"
    ZEROS_LIKE = "ZEROS_LIKE"


class ListOp(StrEnum):
    """The Select-TF operators on lists of tensors, which are the only ones that compile."""

    FROM_TENSOR = "FlexTensorListFromTensor"
    GET_ITEM = "FlexTensorListGetItem"
    LENGTH = "FlexTensorListLength"
    RESERVE = "FlexTensorListReserve"
    SET_ITEM = "FlexTensorListSetItem"
    STACK = "FlexTensorListStack"


class CustomOp(StrEnum):
    """The custom operators that are built in. All but the first are TFLite-Micro's."""

    DETECTION_POST_PROCESS = "TFLite_Detection_PostProcess"
    DELAY = "SignalDelay"
    ENERGY = "SignalEnergy"
    FFT_AUTO_SCALE = "SignalFftAutoScale"
    FILTER_BANK = "SignalFilterBank"
    FRAMER = "SignalFramer"
    IRFFT = "SignalIrfft"
    LOG = "SignalFilterBankLog"
    OVERLAP_ADD = "SignalOverlapAdd"
    PCAN = "SignalPCAN"
    RFFT = "SignalRfft"
    SPECTRAL_SUBTRACTION = "SignalFilterBankSpectralSubtraction"
    SQUARE_ROOT = "SignalFilterBankSquareRoot"
    STACKER = "SignalStacker"
    WINDOW = "SignalWindow"


# The forms that a spectrogram's steps take. No file holds them.
BANDED, FRAME, SPECTRUM = "BANDED", "FRAME", "SPECTRUM"
