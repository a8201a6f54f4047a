// The top function for Vitis HLS, with the ports and the control registers of rtl/cnna_core.sv.
// The masters have no base address, since a program holds physical addresses.
// Vitis HLS appends `_r` to a name that is an HDL keyword or is taken, so no name here is either.
#include "vitis.hpp"
// The platform comes first.
#include "core.hpp"
#include "scratchpad.hpp"

using S = cnna::Configured;

static_assert(sizeof(S::MapBeat) * 8 == S::kMapBits, "a beat has no padding");
static_assert(uint32_t(cnna::Register::kProgramLow) == 0x10 &&
                  uint32_t(cnna::Register::kLength) == 0x1C &&
                  uint32_t(cnna::Register::kStatus) == 0x24,
              "the directives below repeat these offsets");

extern "C" void cnna_core(uint64_t program_address, uint32_t program_length, uint32_t& status,
                          const S::ProgramBeat* instructions, const S::WeightBeat* weights,
                          const S::MapBeat* maps, const S::MapBeat* operands, S::MapBeat* results
#if CNNA_WEIGHT_PORTS == 2
                          , const S::WeightBeat* weights2
#endif
) {
#if CNNA_WEIGHT_PORTS == 2
  HLS_PRAGMA(interface m_axi port=weights2 bundle=gmem_weights2 offset=off
             max_read_burst_length=S::kBurstBeats num_read_outstanding=8)
  HLS_PRAGMA(aggregate variable=weights2)
#else
  const S::WeightBeat* weights2 = nullptr;
#endif
  HLS_PRAGMA(interface s_axilite port=return bundle=control)
  HLS_PRAGMA(interface s_axilite port=program_address bundle=control offset=0x10)
  HLS_PRAGMA(interface s_axilite port=program_length bundle=control offset=0x1C)
  HLS_PRAGMA(interface s_axilite port=status bundle=control offset=0x24)
  HLS_PRAGMA(interface m_axi port=instructions bundle=gmem_program offset=off
             max_read_burst_length=S::kProgramBurstBeats num_read_outstanding=2)
  HLS_PRAGMA(interface m_axi port=weights bundle=gmem_weights offset=off
             max_read_burst_length=S::kBurstBeats num_read_outstanding=8)
  HLS_PRAGMA(interface m_axi port=maps bundle=gmem_maps offset=off
             max_read_burst_length=S::kBurstBeats num_read_outstanding=8)
  HLS_PRAGMA(interface m_axi port=operands bundle=gmem_results offset=off
             max_read_burst_length=S::kBurstBeats num_read_outstanding=8
             max_write_burst_length=S::kBurstBeats num_write_outstanding=8)
  HLS_PRAGMA(interface m_axi port=results bundle=gmem_results offset=off
             max_read_burst_length=S::kBurstBeats num_read_outstanding=8
             max_write_burst_length=S::kBurstBeats num_write_outstanding=8)
  HLS_PRAGMA(aggregate variable=instructions)
  HLS_PRAGMA(aggregate variable=weights)
  HLS_PRAGMA(aggregate variable=maps)
  HLS_PRAGMA(aggregate variable=operands)
  HLS_PRAGMA(aggregate variable=results)

  cnna::core<S>(program_address, program_length, status, instructions, weights, weights2, maps,
                operands, results);
}
