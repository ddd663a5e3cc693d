//! The SPIR-V IR on DXC's own modules.
