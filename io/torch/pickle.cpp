#include <ds2p/io/torch/pickle.h>

#include <cstring>
#include <map>

#include <ds2p/core/error.h>

namespace ds2p::internal {
namespace {

using enum Pickled::Kind;

class Unpickler {
 public:
  explicit Unpickler(std::string_view bytes) : rest_(bytes) {}

  std::deque<Pickled> run() {
    for (unsigned char code = take(1).front(); code != '.'; code = take(1).front()) {
      if (!push_value(code)) combine(code);
    }
    objects_.push_back(top());
    return std::move(objects_);
  }

 private:
  static void check(bool sound) { require(sound, "its list of contents is damaged"); }

  std::string_view take(uint64_t count) {
    check(count <= rest_.size());
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }
  std::string_view line() { return take(rest_.find('\n') + 1); }
  template <typename Integer>
  int64_t number(size_t bytes = sizeof(Integer)) {
    Integer value = 0;
    const std::string_view taken = take(bytes);
    std::memcpy(&value, &*taken.begin(), std::min(bytes, sizeof(Integer)));
    return value;
  }

  Pickled& top() {
    check(!stack_.empty());
    return *stack_.back();
  }
  bool push(Pickled object) {
    stack_.push_back(&objects_.emplace_back(std::move(object)));
    return true;
  }
  std::vector<const Pickled*> pop(size_t count) {
    check(count <= stack_.size());
    std::vector<const Pickled*> items(stack_.end() - count, stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }
  std::vector<const Pickled*> pop_to_mark() {
    check(!marks_.empty());
    const size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return pop(count);
  }
  void add_to_top(const std::vector<const Pickled*>& items) {
    top().items.insert(top().items.end(), items.begin(), items.end());
  }
  bool push_text(int64_t bytes) { return push({kText, 0, std::string(take(bytes))}); }
  bool skip(int64_t bytes) {
    take(bytes);
    return push({});
  }
  bool recall(int64_t key) {
    check(memo_.contains(key));
    stack_.push_back(memo_.at(key));
    return true;
  }

  // The codes are those of Python's pickletools.
  bool push_value(unsigned char code) {
    switch (code) {
      case 'K':
        return push({kInteger, number<uint8_t>()});
      case 'M':
        return push({kInteger, number<uint16_t>()});
      case 'J':
        return push({kInteger, number<int32_t>()});
      case 0x8a:
        return push({kInteger, number<int64_t>(number<uint8_t>())});
      case 'U':
      case 0x8c:
        return push_text(number<uint8_t>());
      case 'T':
      case 'X':
        return push_text(number<uint32_t>());
      case 'C':
        return skip(number<uint8_t>());
      case 'B':
      case 0x8b:
        return skip(number<uint32_t>());
      case 0x8d:
      case 0x8e:
      case 0x96:
        return skip(number<int64_t>());
      case 'G':
        return skip(sizeof(double));
      case 'N':
      case 0x88:
      case 0x89:
      case 0x8f:
        return push({});
      case ')':
      case ']':
        return push({kSequence});
      case '}':
        return push({kMapping});
      case 'h':
        return recall(number<uint8_t>());
      case 'j':
        return recall(number<uint32_t>());
      case 'c': {
        const std::string_view module = line();
        const std::string_view name = line();
        return push(
            {kGlobal, 0, fmt::format("{}.{}", module.substr(0, module.size() - 1), name.substr(0, name.size() - 1))});
      }
      default:
        return false;
    }
  }

  void combine(unsigned char code) {
    switch (code) {
      case 0x80:
        take(1);
        break;
      case 0x95:
        take(sizeof(int64_t));
        break;
      case '(':
        marks_.push_back(stack_.size());
        break;
      case 'q':
        memo_[number<uint8_t>()] = &top();
        break;
      case 'r':
        memo_[number<uint32_t>()] = &top();
        break;
      case 0x94:
        memo_.emplace(std::ssize(memo_), &top());
        break;
      case 0x85:
      case 0x86:
      case 0x87:
        push({kSequence, 0, "", pop(code - 0x84)});
        break;
      case 't':
      case 0x91:
        push({kSequence, 0, "", pop_to_mark()});
        break;
      case 'a':
        add_to_top(pop(1));
        break;
      case 's':
        add_to_top(pop(2));
        break;
      case 'e':
      case 'u':
      case 0x90:
        add_to_top(pop_to_mark());
        break;
      case 0x92:
        pop(1);
        [[fallthrough]];
      case 'R':
      case 0x81:
        push({kCall, 0, "", pop(2)});
        break;
      case 'Q':
        push({kOutside, 0, "", pop(1)});
        break;
      case '0':
        pop(1);
        break;
      case 'b': {
        // An object's attributes go under an empty key.
        const Pickled& state = *pop(1).front();
        if (state.kind == kMapping) add_to_top({&objects_.emplace_back(kText), &state});
        break;
      }
      case 0x93: {
        const auto parts = pop(2);
        push({kGlobal, 0, fmt::format("{:.99}.{:.99}", parts[0]->text, parts[1]->text)});
        break;
      }
      default:
        check(false);
    }
  }

  std::string_view rest_;
  std::deque<Pickled> objects_;
  std::vector<Pickled*> stack_;
  std::vector<size_t> marks_;
  std::map<int64_t, Pickled*> memo_;
};

}  // namespace

std::deque<Pickled> parse_pickle(std::string_view bytes) { return Unpickler(bytes).run(); }

}  // namespace ds2p::internal
