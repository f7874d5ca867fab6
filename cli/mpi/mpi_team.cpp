// MPI's default error handler ends the job, so no call's status needs checking.
#include <limits>
#include <numeric>
#include <stdexcept>
#include <vector>

#include <ATen/ops/empty.h>
#include <c10/util/accumulate.h>
#include <mpi.h>

#include <ds2p/cli/launch.h>

namespace ds2p::internal {
namespace {

// MPI counts in int.
int checked_count(int64_t count) {
  if (count > std::numeric_limits<int>::max())
    throw std::length_error("more than 2^31 values would pass between processes at once: use mini-batches");
  return static_cast<int>(count);
}

class MpiTeam final : public LaunchedTeam {
 public:
  MpiTeam() {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
    MPI_Comm machine = MPI_COMM_NULL;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    MPI_Comm_size(machine, &neighbours_);
    MPI_Comm_free(&machine);
  }

  [[nodiscard]] int64_t rank() const override { return rank_; }
  [[nodiscard]] int64_t size() const override { return size_; }
  [[nodiscard]] int64_t neighbours() const override { return neighbours_; }

  void sum(const at::Tensor& values) const override {
    TORCH_INTERNAL_ASSERT(values.scalar_type() == at::kDouble || values.scalar_type() == at::kFloat);
    MPI_Allreduce(MPI_IN_PLACE, values.data_ptr(), checked_count(values.numel()),
                  values.scalar_type() == at::kDouble ? MPI_DOUBLE : MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
  }

  [[nodiscard]] at::Tensor gather(const at::Tensor& rows) const override {
    const int count = checked_count(rows.size(0));
    std::vector<int> counts(size_);
    MPI_Allgather(&count, 1, MPI_INT, counts.data(), 1, MPI_INT, MPI_COMM_WORLD);
    std::vector<int64_t> shape = rows.sizes().vec();
    shape.front() = checked_count(std::accumulate(counts.begin(), counts.end(), int64_t{0}));
    std::vector<int> starts(size_);
    std::exclusive_scan(counts.begin(), counts.end(), starts.begin(), 0);

    const at::Tensor all = at::empty(shape, rows.options());
    MPI_Datatype row = MPI_DATATYPE_NULL;
    MPI_Type_contiguous(checked_count(c10::multiply_integers(rows.sizes().slice(1)) * rows.element_size()), MPI_BYTE,
                        &row);
    MPI_Type_commit(&row);
    MPI_Allgatherv(rows.const_data_ptr(), count, row, all.data_ptr(), counts.data(), starts.data(), row,
                   MPI_COMM_WORLD);
    MPI_Type_free(&row);
    return all;
  }

  void leave(int status) const override {
    if (status != 0) MPI_Abort(MPI_COMM_WORLD, status);
    MPI_Finalize();
  }

 private:
  int rank_ = 0;
  int size_ = 1;
  int neighbours_ = 1;
};

}  // namespace
}  // namespace ds2p::internal

const ds2p::internal::LaunchedTeam* ds2p_start_mpi() {
  static const ds2p::internal::MpiTeam team;
  return &team;
}
