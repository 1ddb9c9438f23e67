#include "common/list.h"

#include <gtest/gtest.h>

#include <memory>
#include <string>

namespace ucxft {
namespace {

struct Other;

struct Item : Link<>, Link<Other> {
  explicit Item(char letter) : name(letter) {}
  char name;
};

template <typename Tag>
std::string names(List<Item, Tag>& list) {
  std::string all;
  list.for_each([&](Item& item) { all += item.name; });
  return all;
}

class ListTest : public testing::Test {
 protected:
  ListTest() {
    list.push_back(b);
    list.push_back(c);
    list.push_front(a);
  }

  Item a{'a'}, b{'b'}, c{'c'};
  List<Item> list;
};

TEST_F(ListTest, PopsInOrderAndThenGivesNull) {
  for (Item* expected : {&a, &b, &c}) {
    EXPECT_EQ(list.pop_front(), expected);
    EXPECT_FALSE(expected->Link<>::linked());
  }
  EXPECT_EQ(list.pop_front(), nullptr);
  EXPECT_TRUE(list.empty());
}

TEST_F(ListTest, AnItemThatIsInAListStaysWhereItIs) {
  List<Item> another;
  another.push_back(b);
  list.push_back(a);
  list.push_front(c);
  EXPECT_EQ(names(list), "abc");
  EXPECT_TRUE(another.empty());
}

TEST_F(ListTest, ListsOfDifferentTagsAreIndependent) {
  List<Item, Other> other;
  other.push_back(c);
  other.push_back(b);
  List<Item>::remove(b);
  EXPECT_EQ(names(list), "ac");
  EXPECT_EQ(names(other), "cb");
}

TEST_F(ListTest, AVisitorMayDestroyItsItem) {
  auto doomed = std::make_unique<Item>('d');
  list.push_front(*doomed);
  std::string visited;
  list.for_each([&](Item& item) {
    visited += item.name;
    doomed.reset();
  });
  EXPECT_EQ(visited, "dabc");
  EXPECT_EQ(names(list), "abc");
}

TEST_F(ListTest, FindsTheFirstMatch) {
  EXPECT_EQ(list.find([](const Item& item) { return item.name > 'a'; }), &b);
  EXPECT_EQ(list.find([](const Item& item) { return item.name > 'c'; }), nullptr);
}

TEST_F(ListTest, SpliceTakesAllItemsOrNone) {
  List<Item> taker;
  taker.splice(list);
  EXPECT_EQ(names(taker), "abc");
  EXPECT_TRUE(list.empty());

  List<Item> too_late;
  too_late.splice(list);
  list.push_back(*taker.pop_front());
  EXPECT_TRUE(too_late.empty());
  EXPECT_EQ(names(list), "a");
}

}  // namespace
}  // namespace ucxft
