// Calls the GraphTransferer that TensorFlow 1.15's wheel contains but has no header or binding for.
#include <sstream>
#include <string>
#include <vector>

#include "tensorflow/core/framework/tensor.h"
#include "tensorflow/core/framework/types.h"
#include "tensorflow/core/platform/env.h"
#include "tensorflow/core/platform/protobuf.h"

namespace tensorflow {

class IRemoteFusedGraphOpsDefinitions {
 public:
  virtual ~IRemoteFusedGraphOpsDefinitions() = default;
  virtual int GetTotalOpsCount() const = 0;
  virtual int GetOpIdFor(const string& op, const DataTypeVector& types) const = 0;
};

struct HexagonOpsDefinitions {
  static const IRemoteFusedGraphOpsDefinitions& getInstance();
};

class GraphTransferer {
 public:
  GraphTransferer();
  Status LoadGraphFromProtoFile(const IRemoteFusedGraphOpsDefinitions& ops, const string& path,
                                const std::vector<std::pair<string, Tensor>>& inputs,
                                const std::vector<string>& outputs, bool is_text, bool infer_shapes,
                                bool dry_run);
  const protobuf::MessageLite& GetGraphTransferInfo() const;

 private:
  alignas(16) char room_for_members_[4096];
};

// The stock table, and additions numbered by their position from 200.
struct WiderTable : IRemoteFusedGraphOpsDefinitions {
  std::vector<string> added;
  int GetTotalOpsCount() const override { return 1000; }
  int GetOpIdFor(const string& op, const DataTypeVector& types) const override {
    for (size_t at = 0; at < added.size(); ++at) {
      if (added[at] == op) return 200 + at;
    }
    return HexagonOpsDefinitions::getInstance().GetOpIdFor(op, types);
  }
};

static std::vector<string> Words(std::istream& in) {
  int count;
  in >> count;
  std::vector<string> words(count);
  for (string& word : words) in >> word;
  return words;
}

// The request lists added ops, outputs, then inputs with their type and shape, each list after its
// length. Writes the record or the error to `destination`, and returns whether it is the record.
extern "C" bool lower(const char* graph, const char* request, const char* destination) {
  std::istringstream in(request);
  WiderTable table;
  table.added = Words(in);
  std::vector<string> outputs = Words(in);
  std::vector<std::pair<string, Tensor>> inputs;
  for (const string& name : Words(in)) {
    int dtype;
    in >> dtype;
    TensorShape shape;
    for (const string& size : Words(in)) shape.AddDim(std::stoll(size));
    inputs.emplace_back(name, Tensor(DataType(dtype), shape));
  }
  auto* transferer = new GraphTransferer;
  Status status =
      transferer->LoadGraphFromProtoFile(table, graph, inputs, outputs, false, false, true);
  WriteStringToFile(Env::Default(), destination,
                    status.ok() ? transferer->GetGraphTransferInfo().SerializeAsString()
                                : status.error_message())
      .IgnoreError();
  return status.ok();
}

}  // namespace tensorflow
